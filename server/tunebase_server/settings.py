"""The server's settings, each also a `TUNEBASE_*` environment variable."""

import re
from typing import Any, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from tunebase._http.destination import default_db
from tunebase._model.errors import TunebaseError

_DEFAULT_PORT = 8750
# Kubernetes sets NAME_PORT to this in every pod, for each Service of the namespace.
_SERVICE_LINK = re.compile(r"(?:tcp|udp|sctp)://\S+:\d+")


class ServerSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TUNEBASE_", env_ignore_empty=True)

    db: str = Field(default_factory=default_db, repr=False)
    host: str = "127.0.0.1"
    port: int = Field(default=_DEFAULT_PORT, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    no_auth: bool = False
    admin_token: SecretStr | None = Field(default=None, min_length=16)
    tls_cert: str | None = None
    tls_key: str | None = None
    sql_db: str | None = Field(default=None, repr=False)
    sql_timeout_s: float = Field(default=10, gt=0, le=86_400)
    sql_max_rows: int = Field(default=10_000, ge=1)
    sql_max_bytes: int = Field(default=8 * 2**20, ge=1024, le=2**29)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"
    _is_embedded: bool = False

    @property
    def admin_token_name(self) -> str | None:
        """What `admin_token` is recorded as. A command's own server has a one-time token, with no name."""
        return None if self._is_embedded else "TUNEBASE_ADMIN_TOKEN"

    def embedded(self) -> "ServerSettings":
        copy = self.model_copy()
        copy._is_embedded = True
        return copy

    @field_validator("port", mode="before")
    @classmethod
    def _without_service_link(cls, port: Any) -> Any:
        """A Service named `tunebase` says where others reach us, and not where to listen."""
        return _DEFAULT_PORT if isinstance(port, str) and _SERVICE_LINK.fullmatch(port) else port

    @field_validator("admin_token", mode="before")
    @classmethod
    def _without_padding(cls, token: Any) -> Any:
        """Strip spaces before the length is checked, since HTTP strips them from a header too."""
        return token.strip() if isinstance(token, str) else token


def load_settings(**given: Any) -> ServerSettings:
    """Read the settings from the environment. Arguments that are not None override it."""
    try:
        return ServerSettings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        # Not str(error): that would repeat the value, which may be a secret.
        first = error.errors()[0]
        name = str(first["loc"][0])
        source = f"--{name}" if given.get(name) is not None else f"TUNEBASE_{name.upper()}"
        raise TunebaseError(f"{source}: {first['msg']}.") from None
