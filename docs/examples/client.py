"""Prints a fleet's results, then each namespace that enters or leaves a selection.

Usage: client.py HOST:PORT CA_FILE TOKEN_FILE
"""

import sys
from pathlib import Path

import grpc
from muster.v1 import api_pb2, api_pb2_grpc, results_pb2


def main(address: str, ca_file: str, token_file: str) -> None:
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(Path(ca_file).read_bytes()),
        grpc.access_token_call_credentials(Path(token_file).read_text().strip()),
    )
    options = [("grpc.ssl_target_name_override", "muster-hub")]
    with grpc.secure_channel(address, credentials, options) as channel:
        hub = api_pb2_grpc.HubServiceStub(channel)

        # Take a cursor first, so that nothing is missed between the two calls.
        cursor = next(hub.Watch(api_pb2.WatchRequest())).cursor
        for batch in hub.StreamResults(api_pb2.StreamResultsRequest()):
            for result in batch.results:
                state = results_pb2.State.Name(result.state)
                print(result.cluster, result.policy, state, flush=True)

        for news in hub.Watch(api_pb2.WatchRequest(cursor=cursor)):
            for event in news.events:
                for namespace in event.selection.added:
                    print(event.cluster, "selected", namespace, flush=True)
                for namespace in event.selection.removed:
                    print(event.cluster, "released", namespace, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
