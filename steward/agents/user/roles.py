"""Makes a role that a user's function asks for into one that Steward's minds can fill."""

import json
import re
from functools import cache
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from steward.agents.brief_text import LONG_TEXT
from steward.agents.role import Report, Role, Tier
from steward.agents.user.function import UserFunction
from steward.agents.user.messages import AskRole, CheckReport, RunRule, SourceFailed

_FIELD_NAME = re.compile(r"[\w.^][\w .^%-]{0,63}")
_SUMMARY_CHARACTERS = 300


class UserBrief(BaseModel):
    """Any named values, which a model is shown as it is shown every other brief."""

    model_config = ConfigDict(frozen=True, extra="allow")
    most_characters: ClassVar[int] = LONG_TEXT["characters"]


class UserReport(Report):
    """Any JSON object. Only the user's own process has the class that checks it."""

    model_config = ConfigDict(extra="allow")

    def summarize(self) -> str:
        summary = (self.model_extra or {}).get("summary")
        return summary if isinstance(summary, str) else self.model_dump_json()[:_SUMMARY_CHARACTERS]


def role_of(asked: AskRole, function: UserFunction) -> Role[UserBrief, UserReport]:
    """Its rule and its report's class are in the function's process, which is asked for both."""

    def rule(brief: UserBrief) -> UserReport:
        return UserReport.model_validate(function.exchange(RunRule()))

    def validate(brief: UserBrief, report: UserReport) -> str | None:
        try:
            fault: str | None = function.exchange(CheckReport(report.model_dump(mode="json")))
        except SourceFailed as failure:
            return str(failure)  # The reply is paid for, and has to reach the journal.
        return fault

    report_type, tier = _report_type(asked.schema), Tier(asked.tier)
    return Role(
        asked.name, UserBrief, report_type, rule, tier, validate=validate, prompt=asked.prompt
    )


def brief_of(values: Any) -> UserBrief:
    brief = _records(values)
    return brief if isinstance(brief, UserBrief) else UserBrief.model_validate({"input": brief})


def _records(value: Any) -> Any:
    if isinstance(value, list):
        return [_records(item) for item in value]
    if not isinstance(value, dict):
        return value
    inner = {key: _records(item) for key, item in value.items()}
    # A name is shown bare, so keys that may be outside text stay keys of a table.
    return UserBrief.model_validate(inner) if all(map(_FIELD_NAME.fullmatch, inner)) else inner


@cache
def _report_type(schema: str) -> type[UserReport]:
    class ReportWithSchema(UserReport):
        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> dict[str, Any]:
            return dict(json.loads(schema))

    return ReportWithSchema
