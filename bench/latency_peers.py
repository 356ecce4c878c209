"""Runs the running sum in Kafka Streams and in Spark's real-time mode, each on an Apache Kafka of its own."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

import apache_kafka
from engines import EngineError

SOURCES = Path(__file__).resolve().with_name("latency")
WAIT_SECONDS = 60
# Those that Spark's launcher passes, as far as this job needs them.
SPARK_JVM = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.nio", "sun.nio.ch")]


@contextlib.contextmanager
def application(folder: Path, main: str, jars: str, jvm: Sequence[str], *args: object) -> Iterator[str]:
    """Gives the broker's address."""
    node = apache_kafka.new_node(folder, apache_kafka.QUICK_COORDINATORS, apache_kafka.STOCK_JVM)
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", folder, SOURCES / f"{main}.java"], check=True)
    options = [*apache_kafka.STOCK_JVM, *jvm, f"-Djava.io.tmpdir={folder}", "-cp", f"{folder}:{jars}"]
    log = folder / "application.log"
    with node.running(), log.open("w") as output:
        admin = AdminClient({"bootstrap.servers": node.address})
        for made in admin.create_topics([NewTopic("payments", 1), NewTopic("sums", 1)]).values():
            made.result(WAIT_SECONDS)
        del admin
        command = ["java", *options, main, node.address, str(folder), *map(str, args)]
        environment = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1"}
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment)
        try:
            yield node.address
        except EngineError as error:
            raise EngineError(f"{main}: {error}. Its log ends:\n{log.read_text()[-4000:]}") from error
        finally:
            process.kill()
            process.wait()
    shutil.rmtree(folder)


def streams(folder: Path, commit_ms: int) -> contextlib.AbstractContextManager[str]:
    return application(folder, "StreamsSum", apache_kafka.class_path(), [], commit_ms)


def spark(folder: Path) -> contextlib.AbstractContextManager[str]:
    jars = apache_kafka.install(SOURCES / "apache_spark.xml", apache_kafka.BUILD / "apache-spark")
    return application(folder, "SparkSum", jars, SPARK_JVM)
