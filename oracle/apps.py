from django.apps import AppConfig


class OracleConfig(AppConfig):
    name = "oracle"

    def ready(self) -> None:
        from oracle.jobs import register

        register(
            "cpu",
            {
                "dataset": "oracle.datasets.read_upload",
                "run-import": "oracle.run_import.read_upload",
                "model-check": "oracle.worker.models.check_model",
                "table": "oracle.robustness.read_table_upload",
                "attacks": "oracle.robustness.read_attacks_upload",
            },
        )
        register(
            "gpu",
            {
                "run": "oracle.worker.runs.work_on_run",
                "training": "oracle.worker.models.train_model",
                "table-training": "oracle.worker.robustness.train_table_model",
                "evaluation": "oracle.worker.robustness.evaluate_model",
                "hardening": "oracle.worker.robustness.harden_model",
            },
        )
        register(
            "workbench",
            {
                "bench": "oracle.worker.benches.prepare",
                "warm-up": "oracle.worker.benches.warm_up",
                "launch": "oracle.worker.launches.attack_images",
                "launch-score": "oracle.workbench.scoring.score",
                "experiment": "oracle.worker.experiments.run_experiment",
            },
        )
