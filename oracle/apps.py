from django.apps import AppConfig


class OracleConfig(AppConfig):
    name = "oracle"

    def ready(self) -> None:
        from oracle.platform.jobs.queue import CHORES, register, register_awaited

        register(
            "cpu",
            {
                "dataset": "oracle.inputs.image_sets.read_upload",
                "run-import": "oracle.runs.run_import.read_upload",
                "annotation": "oracle.runs.annotations.read_upload",
                "model-check": "oracle.inputs.jobs.check_model",
                "table": "oracle.inputs.feature_tables.read_table_upload",
                "attacks": "oracle.robustness.evaluations.read_attacks_upload",
            },
        )
        register(
            "gpu",
            {
                "run": "oracle.runs.jobs.work_on_run",
                "repair": "oracle.runs.jobs.repair_model",
                "training": "oracle.inputs.jobs.train_model",
                "table-training": "oracle.inputs.jobs.train_table_model",
                "evaluation": "oracle.robustness.jobs.evaluate_model",
                "hardening": "oracle.robustness.jobs.harden_model",
            },
        )
        register(
            "workbench",
            {
                "bench": "oracle.workbench.jobs.benches.prepare",
                "warm-up": "oracle.workbench.jobs.benches.warm_up",
                "launch": "oracle.workbench.jobs.attack_batches.attack_images",
                "launch-score": "oracle.workbench.scoring.score",
                "experiment": "oracle.workbench.jobs.experiments.run_experiment",
            },
        )
        register_awaited(
            {
                "result": "oracle.platform.results.compute",
                "deletion": "oracle.platform.deletion.delete_hidden",
                "verdicts": "oracle.runs.calibrations.update_verdicts",
            }
        )
        CHORES.extend(["oracle.platform.results.drop_old_results", "oracle.platform.deletion.retry_deletions"])
