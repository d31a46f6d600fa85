"""`omt verify`."""

from pathlib import Path
from typing import Annotated

import typer

from omt_station.cli.output import JsonOption, print_json

MAX_PROBLEMS_SHOWN = 20


def register(app: typer.Typer) -> None:
    app.command()(verify)


def verify(folder: Annotated[Path, typer.Argument(metavar="SCAN")], as_json: JsonOption = False) -> None:
    """Check every frame of a scan against its checksum. Exits 1 if any is damaged or has gone."""
    from omt_station.cli.main import EXIT_FAILED
    from omt_station.scans.reader import Scan
    from omt_station.scans.verification import unconfirmed_sources, verify_scan

    scan = Scan(folder)
    found, description = verify_scan(scan), scan.description
    reason, faults = scan.ending.reason if scan.ending else "", unconfirmed_sources(scan)
    if as_json:
        print_json(
            {
                "scan": scan.folder,
                "status": found.status,
                "frames": len(found.intact),
                "expected_frames": description.expected_frames,
                "problems": found.problems,
                "reason": reason,
                "faults": faults,
                "subject": description.subject,
                "simulated": description.simulated,
            }
        )
    else:
        print(f"{'SIMULATED scan' if description.simulated else 'Scan'} of {description.subject}: {scan.folder}")
        print(f"Status: {found.status}" + (f" ({reason})" if reason else ""))
        print(f"{len(found.intact)} of {description.expected_frames} frames are present and match their checksums.")
        for line in [*(f"FAULT: {fault}" for fault in faults), *found.problems[:MAX_PROBLEMS_SHOWN]]:
            print(line)
        if len(found.problems) > MAX_PROBLEMS_SHOWN:
            print(f"and {len(found.problems) - MAX_PROBLEMS_SHOWN} more, which --json lists")
    if found.problems:
        raise typer.Exit(EXIT_FAILED)
