#!/usr/bin/python3
"""Both stages of stages.toml: one drops a temperature that is no number, the other turns °F into °C.

Usage: stages.py [PORT]. It needs paho-mqtt (Debian: python3-paho-mqtt).
"""

import math
import sys
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties


def check(payload: bytes) -> bytes:
    if not math.isfinite(float(payload)):
        raise ValueError("not finite")
    return payload


def convert(payload: bytes) -> bytes:
    return f"{(float(payload) - 32) * 5 / 9:.1f}".encode()


# The other topics of house pass both stages unchanged.
STAGES: dict[str, Callable[[bytes], bytes]] = {
    "$stage/check@house/temperature": check,
    "$stage/convert@house/temperature": convert,
}


def on_connect(client: Client, *_: object) -> None:
    client.subscribe([(topic, 0) for topic in STAGES])


def on_subscribe(_client: Client, _userdata: None, _id: int, codes: list[Any], _properties: object) -> None:
    if any(code.value >= 0x80 for code in codes):
        sys.exit("the stages were refused; the broker's log says why")
    print("holding", *STAGES, flush=True)


def on_message(client: Client, _userdata: None, message: MQTTMessage) -> None:
    question: Any = message.properties  # Paho makes its attributes at run time.
    answer = Properties(PacketTypes.PUBLISH)
    answer.CorrelationData = question.CorrelationData
    try:
        payload = STAGES[message.topic](message.payload)
    except ValueError as error:
        payload = b""
        answer.UserProperty = ("drop", "not a number")
        print("dropped:", error, flush=True)
    client.publish(question.ResponseTopic, payload, properties=answer)


client = Client(client_id="house-stages", protocol=MQTTv5)
client.on_connect, client.on_subscribe, client.on_message = on_connect, on_subscribe, on_message
client.connect("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 1883)
client.loop_forever()
