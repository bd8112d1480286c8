"""Configuration from the environment, and where the bundled files are."""

import os
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

VERSION = "0.2.0"

PACKAGE = Path(__file__).parent
# A wheel carries data/, app.py and the like inside the package; a checkout has them beside it.
BUNDLED = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent
DATA = BUNDLED / "data"


def absolute(path: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` would raise for an unknown user, where a shell takes the name as it is."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MEDREVIEW_", env_ignore_empty=True, populate_by_name=True)

    home: Path = Field(default_factory=lambda: user_data_path("medreview", appauthor=False))
    durable_dir: Path | None = None
    # That the durable folder is on a mount of its own, so that an empty mount point is not taken for it.
    durable_mounted: bool = False
    # The seconds for which that folder may take to upload a closed file, or to show another app's.
    durable_delay: float | None = Field(default=None, ge=0)
    snapshot_minutes: float = Field(default=10, gt=0)
    admin_password: SecretStr | None = None
    hold_minutes: float = Field(default=15, gt=0)
    root_path: str = ""
    # A Space says where to listen through Gradio's variables.
    host: str | None = Field(default=None, validation_alias="GRADIO_SERVER_NAME")
    port: int | None = Field(default=None, ge=0, le=65535, validation_alias="GRADIO_SERVER_PORT")
    space_id: str | None = Field(default=None, validation_alias="SPACE_ID")

    @property
    def database(self) -> Path:
        return absolute(self.home) / "medreview.duckdb"
