from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "studies"

    def ready(self) -> None:
        from oracle.jobs import register

        register(
            "cpu",
            {
                "simulation": "studies.simulating.simulate_raters",
                "drawing": "studies.drawn.draw_ahead",
                "pair-set": "studies.pair_sets.read_upload",
                "rating-set": "studies.rating_sets.read_upload",
            },
        )
        register("workbench", {"launch-pairs": "studies.pair_sets.take_attacks"})
