"""What every section of the settings has in common."""

from pydantic import BaseModel, ConfigDict


class SettingsModel(BaseModel):
    """Frozen and strict, so a mistyped key is an error. Field docstrings become the manual."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
