from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "studies"

    def ready(self) -> None:
        from oracle.platform.jobs.queue import CHORES, register

        register(
            "cpu",
            {
                "simulation": "studies.setup.simulating.simulate_raters",
                "drawing": "studies.stimuli.cache.fill_picture_cache",
                "pair-set": "studies.setup.pair_sets.read_upload",
                "rating-set": "studies.results.rating_sets.read_upload",
            },
        )
        register("workbench", {"launch-pairs": "studies.setup.pair_sets.take_attacks"})
        CHORES.append("studies.recruiting.erasure.erase_due_ids")
