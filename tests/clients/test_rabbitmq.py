"""weir and Debian's RabbitMQ hold the same conversations, which must have the same outcomes but for those that
amqp_differences.py lists."""

import functools
import inspect
import os
from contextlib import closing
from types import SimpleNamespace

import pytest

import amqp_delivery_scripts
import amqp_random_script
import amqp_routing_scripts
import rabbitmq
from amqp_differences import DIFFERENCES, NEWER_HEADERS
from amqp_transcript import Conversation
from client_set import NAME

pytestmark = pytest.mark.skipif(NAME == "debian", reason="`make interop` runs it")

SEEDS = range(int(os.environ.get("WEIR_AMQP_SEEDS", 2)))
SCRIPTS = {
    name: script
    for module in (amqp_routing_scripts, amqp_delivery_scripts)
    for name, script in inspect.getmembers(module, inspect.isfunction)
    if script.__module__ == module.__name__ and not name.startswith("_")
}
SCRIPTS |= {script.__name__: script for script in DIFFERENCES}
SCRIPTS |= {f"random_{seed}": functools.partial(amqp_random_script.converse, seed=seed, steps=250) for seed in SEEDS}


@pytest.fixture(scope="module")
def real_server(tmp_path_factory):
    node = rabbitmq.new_node(tmp_path_factory.mktemp("rabbitmq"), vm=rabbitmq.BRIEF_VM)
    with node.running():
        yield SimpleNamespace(host="127.0.0.1", amqp_port=node.port)


def steps(script, server):
    with closing(Conversation(server, NEWER_HEADERS)) as talk:
        script(talk)
    return talk.steps


@pytest.mark.parametrize("name", SCRIPTS)
def test_same_outcomes(real_server, shared_server, name):
    script = SCRIPTS[name]
    real, ours = steps(script, real_server), steps(script, shared_server)
    assert any(outcome for _, outcome in real)
    unequal = [(theirs, mine) for theirs, mine in zip(real, ours, strict=False) if theirs != mine]
    assert [(theirs[1], mine[1]) for theirs, mine in unequal] == DIFFERENCES.get(script, []), unequal[:1]
    assert len(real) == len(ours)
