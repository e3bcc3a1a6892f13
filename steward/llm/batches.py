"""Gathers requests into batches, and knows which are already in one from an earlier run."""

from collections.abc import Callable, Iterator, Mapping

from steward.errors import InputError
from steward.llm.budget import Budget
from steward.llm.cache import ReplyCache
from steward.llm.ledgers import ResearchLedger
from steward.llm.providers import Provider
from steward.llm.request import Reply, Request
from steward.llm.settings import ModelSettings


class BatchLost(InputError):
    """The provider lost a batch. The run stops, since its estimate counted that as paid for."""


def batch_provider(settings: ModelSettings) -> str:
    """The name of the provider that batches go to. Raises InputError if there is none."""
    name, *others = settings.providers_in_use()
    if others or settings.kind_of(name) is not Provider.ANTHROPIC:
        raise InputError(
            "Only the anthropic provider takes batches, and every role must use it. Leave out "
            "--batch."
        )
    return name


class BatchQueue:
    """Queues every request or, without `takes_all`, only those that a submitted batch holds."""

    def __init__(
        self,
        settings: ModelSettings,
        environ: Mapping[str, str],
        budget: Budget[ResearchLedger],
        cache: ReplyCache,
        takes_all: bool,
    ) -> None:
        self._settings, self._environ, self._budget, self._cache = settings, environ, budget, cache
        self._takes_all = takes_all
        # The ledger knows of a batch first, and forgets it before its replies are cached.
        self._batch_of = budget.ledger.awaited() | cache.awaited()
        self.queued: dict[str, Request] = {}
        """By fingerprint."""

    def offer(self, request: Request) -> bool:
        """Whether the request is now queued, and so must not be sent by itself."""
        key = request.fingerprint
        if taken := self._takes_all or key in self._batch_of:
            self.queued[key] = request
        return taken

    def unpaid(self) -> list[Request]:
        """The queued requests that no batch holds yet."""
        return [request for key, request in self.queued.items() if key not in self._batch_of]

    def collect(self, pause: Callable[[float], None]) -> Iterator[dict[str, Reply]]:
        """Empties the queue, and gives the replies of each batch that holds a part of it.

        A new batch is submitted only if there is none to wait for. It takes what the caps allow.
        """
        # The SDK takes a second to import.
        from steward.llm.anthropic_batches import AnthropicBatches

        provider = AnthropicBatches(self._settings, self._environ, self._budget)
        queued, self.queued = self.queued, {}
        if not queued.keys() & self._batch_of.keys():
            batch = provider.submit(queued.values())
            self._batch_of |= dict.fromkeys(batch.fingerprints, batch.id)
        self._cache.await_batches(self._batch_of)
        lost = []
        for batch_id in sorted({self._batch_of[key] for key in queued if key in self._batch_of}):
            replies = provider.wait(batch_id, pause)
            self._batch_of = {key: its for key, its in self._batch_of.items() if its != batch_id}
            if replies is None:
                self._cache.forget_batch(batch_id)
                lost.append(batch_id)
            else:
                yield replies
        if lost:
            raise BatchLost(
                f"the provider no longer has batch {', '.join(lost)}, so what it held has to be "
                "asked and paid for again"
            )
