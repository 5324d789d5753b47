from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "studies"

    def ready(self) -> None:
        from oracle.jobs import HANDLERS

        HANDLERS["simulation"] = "studies.simulating.simulate_raters"
        HANDLERS["pair-set"] = "studies.pair_sets.read_upload"
        HANDLERS["rating-set"] = "studies.rating_sets.read_upload"
