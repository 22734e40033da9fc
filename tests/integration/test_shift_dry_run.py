"""A dry run of the shift, on the real API server."""

from tests.servers.shifted import SHIFTS, Shifted

SPREAD = {"a-1", "b-1", "c-1"}


def test_it_says_what_it_would_do_and_moves_nothing(control_plane, tmp_path):
    settings = {"min-confidence": "probable"}
    with Shifted(control_plane, tmp_path, settings, dry_run=True) as shop:
        assert "needs no webhook" in shop.run("doctor").stdout
        shop.service("web", SPREAD)
        shop.kubelets.silence("c")
        shop.controller.until_logged("would shift traffic away from zone/c")
        assert not shop.api.items(SHIFTS)

        shop.request("b")
        shop.kubelets.heal("c")
        shop.controller.until_logged("would shift traffic away from zone/b")
        assert shop.ready("web") == SPREAD
        shop.api.delete(SHIFTS)
