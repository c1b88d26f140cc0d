"""Sends itself messages of several sizes through Paho over WebSocket: paho_echo.py PORT [CA_FILE]."""

import queue
import sys

import paho.mqtt.client as mqtt

received: queue.Queue[bytes] = queue.Queue()
client = mqtt.Client(client_id="paho", transport="websockets", protocol=mqtt.MQTTv5)
client.on_message = lambda _client, _data, message: received.put(message.payload)
if len(sys.argv) > 2:
    client.tls_set(sys.argv[2])
client.connect("127.0.0.1", int(sys.argv[1]))
client.subscribe("+/echo", qos=1)
client.loop_start()

for size in (0, 100, 1_000, 70_000, 300_000):
    payload = bytes(index % 251 for index in range(size))
    client.publish("house/echo", payload, qos=1)
    print(size, received.get(timeout=40) == payload)

client.disconnect()
client.loop_stop()
