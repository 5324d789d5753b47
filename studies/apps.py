from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "studies"

    def ready(self) -> None:
        from oracle.platform.jobs.queue import CHORES, ERRANDS, register, register_awaited

        register(
            "cpu",
            {
                "simulation": "studies.setup.simulating.simulate_raters",
                "drawing": "studies.stimuli.cache.fill_picture_cache",
                "pair-set": "studies.setup.pair_sets.read_upload",
                "rating-set": "studies.results.rating_sets.read_upload",
                "prolific": "studies.recruiting.prolific.syncing.sync",
            },
        )
        register("workbench", {"launch-pairs": "studies.setup.pair_sets.take_attacks"})
        register_awaited(
            {"draft": "studies.setup.drafting.fill_draft", "slots": "studies.setup.lifecycle.resize_slots"}
        )
        CHORES.append("studies.recruiting.erasure.erase_due_ids")
        ERRANDS.append("studies.recruiting.prolific.syncing.poll")
