format: 1
description: A Shelly Plus 1PM relay, with RPC over WebSocket and HTTP
origin: {written: "from Shelly's RPC protocol for Gen2 and later, and what aioshelly asks of it"}
ports: {http: 80}

state:
  password: null  # lan.add("shelly", state={"password": "secret"}) turns the check on; the user is admin
  info: {file: Shelly.GetDeviceInfo.json}
  config: {file: Shelly.GetConfig.json}
  status: {file: Shelly.GetStatus.json}
  components: {file: Shelly.GetComponents.json}
  kvs: {}
  webhooks: []
  last_event: null  # the switch or input that last turned on or off
  restart: {at: 0, count: 0}  # the last Shelly.Reboot, in seconds since the device was added

fleet:
  info.mac: "{{ device.mac | replace(':', '') | upper }}"
  info.id: "{{ state.info.id[:-12] }}{{ state.info.mac | lower }}"
  info.name: "{{ state.info.name or 'Shelly' }} {{ device.number }}"
  config.sys.device.name: "{{ state.info.name }}"
  config.sys.device.mac: "{{ state.info.mac }}"
  status.sys.mac: "{{ state.info.mac }}"

# In YAML, &name marks a value and *name repeats it.
websocket:
  path: /rpc
  rules:
    - handler: admit  # checks the password, then leaves the call to the rules below

    # POST /rpc shares this list. The last rule would take every call: the others let a report name the
    # method that a misspelt one is closest to.
    - &frames
      - {when: {path: /rpc, json: {method: Shelly.GetDeviceInfo}}, handler: answer}
      - {when: {path: /rpc, json: {method: Shelly.GetStatus}}, handler: answer}
      - {when: {path: /rpc, json: {method: Shelly.GetConfig}}, handler: answer}
      - {when: {path: /rpc, json: {method: Shelly.GetComponents}}, handler: answer}
      - {when: {path: /rpc, json: {method: Shelly.ListMethods}}, handler: answer}
      - {when: {path: /rpc, json: {method: Shelly.CheckForUpdate}}, handler: answer}
      - {when: {path: /rpc, json: {method: Shelly.Update}}, handler: answer}
      - {when: {path: /rpc, json: {method: Shelly.Reboot}}, handler: answer}
      - {when: {path: /rpc, json: {method: Switch.Set}}, handler: answer}
      - {when: {path: /rpc, json: {method: Switch.Toggle}}, handler: answer}
      - {when: {path: /rpc, json: {method: Switch.GetStatus}}, handler: answer}
      - {when: {path: /rpc, json: {method: Switch.GetConfig}}, handler: answer}
      - {when: {path: /rpc, json: {method: Switch.SetConfig}}, handler: answer}
      - {when: {path: /rpc, json: {method: Sys.GetStatus}}, handler: answer}
      - {when: {path: /rpc, json: {method: Sys.GetConfig}}, handler: answer}
      - {when: {path: /rpc, json: {method: Sys.SetConfig}}, handler: answer}
      - {when: {path: /rpc, json: {method: KVS.Set}}, handler: answer}
      - {when: {path: /rpc, json: {method: KVS.Get}}, handler: answer}
      - {when: {path: /rpc, json: {method: Webhook.List}}, handler: answer}
      - {when: {path: /rpc, json: {method: Webhook.Create}}, handler: answer}
      - {when: {path: /rpc, json: {method: Webhook.Delete}}, handler: answer}
      - handler: answer

  fallback: &no_handler
    if: request.json.method
    json:
      id: "{{ request.json.get('id') }}"
      src: "{{ state.info.id }}"
      dst: "{{ request.json.get('src') }}"
      error: {code: 404, message: "No handler for {{ request.json.method }}"}

http:
  files: false
  auth:
    scheme: digest
    algorithm: SHA-256
    realm: "{{ state.info.id }}"
    user: admin
    password: "{{ state.password }}"
    open:
      - state: {password: null}
      - GET /shelly
      - /rpc/Shelly.GetDeviceInfo
      - {request: POST /rpc, json: {method: Shelly.GetDeviceInfo}}
      - {request: GET /rpc, headers: {upgrade: {$present: true}}}  # a WebSocket checks each frame
  rules:
    - {when: GET /shelly, handler: answer}
    - {when: /rpc/Shelly.GetDeviceInfo, handler: answer}
    - {when: /rpc/Shelly.GetStatus, handler: answer}
    - {when: /rpc/Shelly.GetConfig, handler: answer}
    - {when: /rpc/Switch.Set, handler: answer}
    - {when: /rpc/Switch.Toggle, handler: answer}
    - {when: /rpc/Switch.GetStatus, handler: answer}
    - *frames
  fallback:
    - *no_handler
    - {if: not request.json.method, status: 404, text: Not Found}

on_change:
  - of: restart
    push: {close: true}

  - of: status.*.output
    set: &event {last_event: {component: "{{ change.key }}", on: "{{ change.value }}"}}

  - of: status.*.state
    set: *event

  - of: last_event
    handler: call_hooks

  - of: status.*
    push:
      if: &may_listen connection.src  # a socket gets notifications once a call has named its sender
      json:
        src: "{{ state.info.id }}"
        dst: "{{ connection.get('src') }}"
        method: NotifyStatus
        params:
          ts: "{{ now | round(2) }}"
          # Only what changed, and the component's id if it has one.
          "{{ change.key }}": >-
            {{ change.delta | merge({'id': change.value.id}) if 'id' in (change.value or {}) else change.delta }}

  - of: config
    set: {info.name: "{{ state.config.sys.device.name }}"}
    push:
      if: *may_listen
      json:
        src: "{{ state.info.id }}"
        dst: "{{ connection.get('src') }}"
        method: NotifyEvent
        params:
          ts: "{{ now | round(2) }}"
          events:
            - component: sys
              event: config_changed
              cfg_rev: "{{ state.status.sys.cfg_rev }}"
              restart_required: false

mdns:
  - type: _shelly._tcp
    name: "{{ state.info.id }}"
    all_as_answers: true  # shellies-ng looks for the address nowhere else
    txt: &txt {gen: "{{ state.info.gen }}", app: "{{ state.info.app }}", ver: "{{ state.info.ver }}"}
  - type: _http._tcp
    name: "{{ state.info.id }}"
    txt: *txt
