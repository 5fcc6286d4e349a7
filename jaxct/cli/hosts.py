"""The processes that share a run through `jax.distributed`, usually just one."""

import itertools
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

# JAX's public way to exchange values is a collective, which times out when hosts finish hours apart.
from jax._src.distributed import global_state

_rounds = itertools.count()


def join(distributed: bool, coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """What is not given, JAX takes from Slurm, Open MPI or the TPU's metadata."""
    if not distributed and (coordinator, processes, process_id) == (None, None, None):
        return
    if not distributed and None in (coordinator, processes, process_id):
        raise ValueError("--coordinator, --processes and --process-id go together")
    if coordinator is not None and not coordinator.rpartition(":")[2].isdecimal():
        raise ValueError(f"--coordinator must be ADDRESS:PORT, not {coordinator}")
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.config.update("jax_cpu_collectives_implementation", None)  # no pixel passes between hosts
    try:
        # By default the coordinator would listen on every interface.
        jax.distributed.initialize(coordinator, processes, process_id, coordinator_bind_address=coordinator)
    except (ValueError, RuntimeError) as error:
        advice = "Outside a Slurm, MPI or TPU job, give --coordinator, --processes and --process-id"
        raise ValueError(f"cannot join the other processes: {error} {advice}") from error


class Hosts:
    """Host 0 leads. All must call `gather` equally often."""

    def __init__(self) -> None:
        self.index, self.count = jax.process_index(), jax.process_count()
        self._round = next(_rounds)

    def gather(self, value: Any) -> list[Any]:
        """Each host's JSON value, in order, however long they take."""
        if self.count == 1:
            return [value]
        self._post({"value": value})
        while len(posts := self.check()) < self.count:
            time.sleep(0.05)  # unlike a blocking call, this lets Ctrl-C through
        self._round = next(_rounds)
        return [post["value"] for post in sorted(posts, key=lambda post: post["host"])]

    def check(self) -> list[dict[str, Any]]:
        """What has been posted in this round. Raises if another host has stopped."""
        if self.count == 1:
            return []
        posts = [json.loads(text) for _, text in self._store.key_value_dir_get(f"jaxct/{self._round}/")]
        for post in posts:
            if "error" in post:
                raise ValueError(f"process {post['host']} stopped: {post['error']}")
        return posts

    @contextmanager
    def stopping_together(self) -> Iterator[None]:
        """Tell the others of an error, or they would wait for ever."""
        try:
            yield
        except BaseException as error:
            if self.count > 1:
                self._post({"error": str(error) or type(error).__name__})
            raise

    @property
    def _store(self) -> Any:
        return global_state.client

    def _post(self, fields: dict[str, Any]) -> None:
        text = json.dumps(fields | {"host": self.index})
        self._store.key_value_set(f"jaxct/{self._round}/{self.index}", text, allow_overwrite=True)
