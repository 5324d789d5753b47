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
                "training": "oracle.worker.models.train_model",
            }
        )
