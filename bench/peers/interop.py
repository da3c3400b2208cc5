"""Runs one message through Powertools for each line of input, for proof/interop."""

import json
import sys
from typing import Any

import botocore.session
from aws_lambda_powertools.utilities import idempotency
from aws_lambda_powertools.utilities.typing import LambdaContext

client: Any = botocore.session.get_session().create_client("dynamodb", endpoint_url=sys.argv[1])

SETTINGS = {
    "KeyAttr": "key_attr",
    "SortKeyAttr": "sort_key_attr",
    "StatusAttr": "status_attr",
    "ExpiryAttr": "expiry_attr",
    "InProgressExpiryAttr": "in_progress_expiry_attr",
    "DataAttr": "data_attr",
}


class Died(BaseException):
    """Passes by Powertools' clean-up, as the end of the process would."""


class Failed(Exception):
    """The handler's own error."""


class Context(LambdaContext):
    @staticmethod
    def get_remaining_time_in_millis() -> int:
        return 60_000


def run(call: dict[str, Any]) -> str:
    outcome = "duplicate"

    def handler(record: dict[str, Any]) -> dict[str, int]:
        nonlocal outcome
        outcome = "processed"
        if call["handler"] == "fail":
            raise Failed
        if call["handler"] == "die":
            raise Died
        return {"fields": len(record)}

    layout = {setting: call["layout"][name] for name, setting in SETTINGS.items() if call["layout"][name]}
    once = idempotency.idempotent_function(
        handler,
        data_keyword_argument="record",
        key_prefix=call["prefix"] or None,
        persistence_store=idempotency.DynamoDBPersistenceLayer(call["table"], boto3_client=client, **layout),
        config=idempotency.IdempotencyConfig(
            event_key_jmespath=call["key"],
            hash_function=call["hash"] or "md5",
            payload_validation_jmespath=call["validate"],
            lambda_context=Context(),
        ),
    )
    try:
        once(record=call["record"])
    except Died:
        return "died"
    except Failed:
        return "failed"
    except Exception as error:
        return type(error).__name__
    return outcome


for line in sys.stdin.buffer:
    print(run(json.loads(line)), flush=True)
