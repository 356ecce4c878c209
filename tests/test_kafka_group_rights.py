"""What grants let a user do with consumer groups."""

from kafka.protocol.admin import DeleteGroupsRequest, ListGroupsRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from kafka_groups import Member, commit, committed, delete_offsets, describe, fetch_offsets, make_topic
from test_kafka_login import log_in


def test_a_group_takes_read_on_its_name_and_on_its_topics(serve):
    server = serve(env={"WEIR_ADMIN_PASSWORD": "secret"})
    for topic in ("shown", "hidden"):
        make_topic(server, topic)
    server.sql("CREATE USER ann PASSWORD 'pw'; GRANT READ ON shown TO ann; GRANT READ ON 'ann-*' TO ann")
    admin, ann = log_in(server, "admin", "secret"), log_in(server, "ann", "pw")
    both = {("shown", 0): 1, ("hidden", 0): 2}
    assert commit(admin, "other", both) == commit(admin, "ann-shared", both) == [0, 0]

    stranger = Member(ann, "other")
    assert [
        ann(FindCoordinatorRequest(key="other"), 3).error_code,
        stranger.join(3).error_code,
        stranger.sync().error_code,
        stranger.heartbeat(),
        stranger.leave(),
        *commit(ann, "other", both),
        fetch_offsets(ann, "other").error_code,
        fetch_offsets(ann, "other", {"shown": [0]}, 1).topics[0].partitions[0].error_code,
        delete_offsets(ann, "other", ("shown", 0)),
        describe(ann, "other").error_code,
    ] == [30] * 11
    assert ann(FindCoordinatorRequest(key="ann-1", key_type=1), 3).error_code == 53

    assert commit(ann, "ann-own", both) == [0, 29]
    assert committed(ann, "ann-shared") == {("shown", 0): 1}
    (hidden,) = fetch_offsets(ann, "ann-shared", {"hidden": [0]}).topics[0].partitions
    assert (hidden.error_code, hidden.committed_offset) == (29, -1)
    assert delete_offsets(ann, "ann-shared", ("hidden", 0)) == [29]
    assert [each.group_id for each in ann(ListGroupsRequest(), 4).groups] == ["ann-own", "ann-shared"]
    with server.connect("ann", "pw") as connection:
        rows = connection.execute("SELECT name, topic FROM weir.consumer_groups ORDER BY name").fetchall()
    assert rows == [("ann-own", "shown"), ("ann-shared", "shown")]

    results = ann(DeleteGroupsRequest(groups_names=["other", "ann-shared", "ann-own"]), 2).results
    assert [each.error_code for each in results] == [30, 30, 0]
    assert committed(admin, "other") == committed(admin, "ann-shared") == both
