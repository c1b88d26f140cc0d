#!/usr/bin/python3
"""Both stages of stages.toml: one drops a temperature that is no number, the other turns °F into °C.

Usage: stages.py [PORT]. It needs paho-mqtt (Debian: python3-paho-mqtt).
"""

import math
import sys

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties


def check(payload):
    if not math.isfinite(float(payload)):
        raise ValueError("not finite")
    return payload


def convert(payload):
    return f"{(float(payload) - 32) * 5 / 9:.1f}"


# The other topics of house pass both stages unchanged.
STAGES = {"$stage/check@house/temperature": check, "$stage/convert@house/temperature": convert}


def on_connect(client, *_):
    client.subscribe([(topic, 0) for topic in STAGES])


def on_subscribe(_client, _userdata, _id, codes, _properties):
    if any(code.value >= 0x80 for code in codes):
        sys.exit("the stages were refused; the broker's log says why")
    print("holding", *STAGES, flush=True)


def on_message(client, _userdata, message):
    answer = Properties(PacketTypes.PUBLISH)
    answer.CorrelationData = message.properties.CorrelationData
    try:
        payload = STAGES[message.topic](message.payload)
    except ValueError as error:
        payload = b""
        answer.UserProperty = ("drop", "not a number")
        print("dropped:", error, flush=True)
    client.publish(message.properties.ResponseTopic, payload, properties=answer)


client = Client(client_id="house-stages", protocol=MQTTv5)
client.on_connect, client.on_subscribe, client.on_message = on_connect, on_subscribe, on_message
client.connect("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 1883)
client.loop_forever()
