"""`shardlift operator`, which runs the controller."""

import asyncio
import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from shardlift.errors import ShardliftError


def command(
    settings: Annotated[Path, typer.Option(help="The settings file that the chart writes.")],
    host: Annotated[str, typer.Option(help="The address for probes and metrics.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port for probes and metrics.")] = 8080,
) -> None:
    """Run the controller."""
    import yaml
    from pydantic import ValidationError

    from shardlift.container.authority import trust_private_authorities
    from shardlift_operator.api.settings import Settings

    trust_private_authorities()  # aiohttp reads its root certificates when it is imported
    from shardlift_operator.controller.runtime.operator import run_operator

    try:
        parsed = Settings.model_validate(yaml.safe_load(settings.read_bytes()) or {})
    except (OSError, yaml.YAMLError) as error:
        raise ShardliftError(f"cannot read the settings in {settings}: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise ShardliftError(
            f"{settings}: {'.'.join(map(str, first['loc']))}: {first['msg']}. "
            "The chart writes these settings; `helm template` shows an example."
        ) from error
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    # Without POD_ID, kopf looks up the user's name, and a restricted pod's user has none.
    os.environ.setdefault("POD_ID", "shardlift")
    asyncio.run(run_operator(parsed, host, port))
