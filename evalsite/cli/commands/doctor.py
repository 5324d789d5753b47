import os
from dataclasses import asdict
from pathlib import Path

import click

from evalsite.cli.output import json_option, print_json, print_rows
from evalsite.cli.site_options import data_dir_option, require_a_site, start_django
from evalsite.config import datadir
from oracle.core.errors import InputError


@click.command("doctor")
@data_dir_option()
@json_option
def command(data_dir: Path, as_json: bool) -> None:
    """Check the settings, the services, the device and every stored file. It exits with 1 if something is wrong."""
    had_secret = os.environ.get("SIGHTJURY_SECRET_KEY") or datadir.read_secret(require_a_site(data_dir).expanduser())
    if not (had_secret or data_dir.expanduser().exists()):
        raise InputError(f"There is no data directory {data_dir}. Give the site's --data-dir.")
    start_django(require_a_site(data_dir))
    from evalsite.upkeep.doctor import Finding, examine

    lost = Finding("secret", False, "The secret key was missing. A new one has been made, which signs everyone out.")
    findings = [*([] if had_secret else [lost]), *examine(_device)]
    is_well = all(each.ok for each in findings)
    if as_json:
        print_json({"ok": is_well, "checks": [asdict(each) for each in findings]})
    else:
        print_rows({f"{'ok  ' if each.ok else 'FAIL'}  {each.name.capitalize()}": each.detail for each in findings})
    raise SystemExit(0 if is_well else 1)


def _device() -> str:
    from django.conf import settings

    from oracle.engine.device_check import check_device

    return check_device(settings.DEVICE)
