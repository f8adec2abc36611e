"""A site's connection to the SuperLink, over Flower's fleet API.

Flower's own SuperNode downloads the server's app and runs it, which would let the server read the
KB. This fetches messages and nothing else.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import flwr.app
import httpx
from flwr.app.message import remove_content_from_message
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.inflatable import inflatable_protobuf_utils as objects
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects, get_object_tree
from flwr.supercore.inflatable.inflatable_utils import (
    pull_and_inflate_object_from_tree,
    push_objects,
)
from flwr.supercore.primitives.asymmetric import generate_key_pairs, public_key_to_bytes
from flwr.supercore.task_identity import TaskIdentity
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from ..messages import Message
from .address import Address
from .records import to_records


class Connection:
    def __init__(self, client: FleetHttpClient, node: Node) -> None:
        self._client, self._node = client, node

    def receive(self) -> flwr.app.Message | None:
        client, node = self._client, self._node
        waiting = client.PullMessages(fleet.PullMessagesRequest(node=node))
        if not waiting.messages_list:
            return None
        metadata = message_from_proto(waiting.messages_list[0]).metadata
        run = metadata.run_id
        message = pull_and_inflate_object_from_tree(
            waiting.message_object_trees[0],
            objects.make_pull_object_fn_protobuf(client.PullObject, node, run),
            objects.make_confirm_message_received_fn_protobuf(
                client.ConfirmMessageReceived, node, run
            ),
            return_type=flwr.app.Message,
        )
        vars(message.metadata)["_message_id"] = metadata.message_id
        return message

    def reply(self, request: flwr.app.Message, answer: Message) -> None:
        run = request.metadata.run_id
        TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = run, self._node.node_id, 0
        message = flwr.app.Message(to_records(answer), reply_to=request)
        vars(message.metadata)["_message_id"] = message.object_id
        wanted = self._client.PushMessages(
            fleet.PushMessagesRequest(
                node=self._node,
                messages_list=[message_to_proto(remove_content_from_message(message))],
                message_object_trees=[get_object_tree(message)],
                clientapp_runtime_list=[0.0],
            )
        )
        push = objects.make_push_object_fn_protobuf(
            self._client.PushObject, self._node, run, wanted.session_id
        )
        push_objects(
            get_all_nested_objects(message), push, object_ids_to_push=set(wanted.objects_to_push)
        )

    def beat(self) -> bool:
        beat = SendNodeHeartbeatRequest(
            node=self._node, heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL
        )
        with suppress(httpx.HTTPError):
            return bool(self._client.SendNodeHeartbeat(beat).success)
        return False


@contextmanager
def connect(address: Address) -> Iterator[Connection]:
    """As a new node. Any failure of the connection is an `httpx.HTTPError`."""
    private, public = generate_key_pairs()
    key, signer = public_key_to_bytes(public), NodeAuthHttpInterceptor(private, public)
    with FleetHttpClient(f"http://{address}", interceptors=[signer]) as client:
        client.RegisterNode(fleet.RegisterNodeFleetRequest(public_key=key))
        activation = fleet.ActivateNodeRequest(
            public_key=key, heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL
        )
        node = client.ActivateNode(activation).node_id
        connection = Connection(client, Node(node_id=node))
        heartbeat = HeartbeatSender(connection.beat)
        heartbeat.start()
        try:
            yield connection
        finally:
            heartbeat.stop()
