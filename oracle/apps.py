from django.apps import AppConfig


class OracleConfig(AppConfig):
    name = "oracle"

    def ready(self) -> None:
        from oracle.jobs import HANDLERS

        HANDLERS.update(
            {
                "dataset": "oracle.datasets.read_upload",
                "run-import": "oracle.run_import.read_upload",
                "run": "oracle.worker.runs.work_on_run",
                "model-check": "oracle.worker.models.check_model",
                "table": "oracle.robustness.read_table_upload",
                "attacks": "oracle.robustness.read_attacks_upload",
                "table-training": "oracle.worker.robustness.train_table_model",
                "evaluation": "oracle.worker.robustness.evaluate_model",
                "hardening": "oracle.worker.robustness.harden_model",
                "training": "oracle.worker.models.train_model",
            }
        )
