format: 1
description: A smart plug
origin: {written: "from the documentation of ..."}

state:
  status: {file: status.json}

http:
  - when: GET /status
    reply: {json: "{{ state.status }}"}

  - when: {request: POST /relay, json: {on: {$present: true}}}
    merge: {status.relay: "{{ request.json }}"}
    reply: {json: "{{ state.status.relay }}"}

websocket:
  path: /ws
  on_connect:
    reply: {json: "{{ state.status }}"}

on_change:
  of: status
  push: {json: "{{ state.status }}"}

mdns:
  type: _plug._tcp
  txt: {name: "{{ state.status.name }}"}
