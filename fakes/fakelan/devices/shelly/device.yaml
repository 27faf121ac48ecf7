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

    # Each call names its `result` or its `error`, and *answer or *refusal wraps that in a frame.
    # POST /rpc shares this list, which is why each rule names the path.
    - &calls
      - when: {path: /rpc, json: {method: Shelly.GetConfig}}
        let: {result: "{{ state.config }}"}
        reply: &answer
          json: &frame
            id: "{{ request.json.get('id') }}"
            src: "{{ state.info.id }}"
            dst: "{{ request.json.get('src') }}"
          set: {result: "{{ result }}"}

      - when: {path: /rpc, json: {method: Shelly.GetDeviceInfo}}
        let:
          result: &info >-
            {{ state.info | merge({'auth_en': state.password is not none,
                                   'auth_domain': none if state.password is none else state.info.id}) }}
        reply: *answer

      - when: {path: /rpc, json: {method: Shelly.GetStatus}}
        let:
          result: &status >-
            {{ state.status | merge({'sys': {'uptime': state.status.sys.uptime + device.uptime | int,
                                             'unixtime': now | int}}) }}
        reply: *answer

      - when: {path: /rpc, json: {method: Shelly.GetComponents}}
        let: {result: "{{ state.components }}"}
        reply: *answer

      - when: {path: /rpc, json: {method: Shelly.ListMethods}}
        let:
          result: &methods
            methods: [Shelly.GetDeviceInfo, Shelly.GetConfig, Shelly.GetStatus, Shelly.GetComponents,
                      Shelly.ListMethods, Shelly.CheckForUpdate, Shelly.Update, Shelly.Reboot,
                      Switch.Set, Switch.Toggle, Switch.GetStatus, Switch.GetConfig, Switch.SetConfig,
                      Sys.GetStatus, Sys.GetConfig, Sys.SetConfig, KVS.Get, KVS.Set, Script.List, WiFi.Scan]
        reply: *answer

      - when: {path: /rpc, json: {method: Shelly.CheckForUpdate}}
        let: {result: "{{ state.status.sys.available_updates }}"}
        reply: *answer

      - when: {path: /rpc, json: {method: Shelly.Update}}
        let: {result: null}
        reply: *answer

      - when: {path: /rpc, json: {method: Shelly.Reboot}}
        let: {result: null}
        reply: *answer
        push: {close: true}

      # Components. In `config` and `status`, a key is a kind, then an id if it has one: "sys", "switch:0".

      # A kind that the device has, with an id that it doesn't.
      - when:
          path: /rpc
          json:
            method: {$regex: '^(?P<kind>\w+)\.(Set|Toggle|GetStatus|GetConfig|SetConfig)$'}
            params: {id: {$present: true}}
          if: >-
            (request.params.kind | lower ~ ':0') in state.config
            and (request.params.kind | lower ~ ':' ~ request.json.params.id) not in state.config
        let:
          error: {code: -105, message: "Argument 'id', value {{ request.json.params.id }} not found!"}
        reply: &refusal
          json: *frame
          set: {error: "{{ error }}"}

      - when:
          path: /rpc
          json: {method: {$regex: '^(?P<kind>\w+)\.Get(?P<part>Status|Config)$'}}
          if: &is_component >-
            (request.params.kind | lower ~ (':0' if request.json.params.id is defined else '')) in state.config
        let:
          key: &key >-
            {{ request.params.kind | lower
               ~ (':' ~ request.json.params.id if 'id' in request.json.get('params', {}) else '') }}
          status: *status
          result: "{{ status[key] if request.params.part == 'Status' else state.config[key] }}"
        reply: *answer

      - when:
          path: /rpc
          json: {method: {$regex: '^(?P<kind>\w+)\.SetConfig$'}, params: {config: {}}}
          if: *is_component
        let:
          key: *key
          revision: "{{ state.status.sys.cfg_rev + 1 }}"
          result: {restart_required: false}
        merge:
          config.{{ key }}: "{{ request.json.params.config }}"
          config.sys.cfg_rev: "{{ revision }}"
          status.sys.cfg_rev: "{{ revision }}"
        reply: *answer

      # The relay.

      - when:
          path: /rpc
          json: {method: Switch.Set, params: {id: {$present: true}}}
          if: request.json.params.on is boolean
        let: &switch
          key: "switch:{{ request.json.params.id }}"
          source: "{{ 'WS_in' if request.protocol == 'websocket' else 'HTTP_in' }}"
          result: {was_on: "{{ state.status[key].output }}"}
        merge:
          status.{{ key }}: {output: "{{ request.json.params.on }}", source: "{{ source }}"}
        reply: *answer

      - when: {path: /rpc, json: {method: Switch.Toggle, params: {id: {$present: true}}}}
        let: *switch
        merge:
          status.{{ key }}: {output: "{{ not result.was_on }}", source: "{{ source }}"}
        reply: *answer

      - when: {path: /rpc, json: {method: {$regex: ^Switch\.(Set|Toggle)$}}}
        let:
          error: &bad_argument {code: -103, message: Missing or invalid argument}
        reply: *refusal

      # The key-value store.

      - when:
          path: /rpc
          json: {method: KVS.Set, params: {key: {$present: true}, value: {$present: true}}}
        let:
          value: "{{ request.json.params.value }}"
          result: {etag: "{{ value | sha256 }}", rev: "{{ count }}"}
        set:
          kvs.{{ request.json.params.key }}: {etag: "{{ result.etag }}", value: "{{ value }}"}
        reply: *answer

      - when: {path: /rpc, json: {method: KVS.Get}, if: request.json.params.key in state.kvs}
        let: {result: "{{ state.kvs[request.json.params.key] }}"}
        reply: *answer

      - when: {path: /rpc, json: {method: KVS.Get, params: {key: {$present: true}}}}
        let:
          error: {code: -105, message: "Argument 'key', value '{{ request.json.params.key }}' not found!"}
        reply: *refusal

      # Lists that are always empty.

      - when: {path: /rpc, json: {method: Script.List}}
        let: {result: {scripts: []}}
        reply: *answer

      - when: {path: /rpc, json: {method: WiFi.Scan}}
        let: {result: {results: []}}
        reply: *answer

  fallback: &no_handler
    if: request.json.method
    json: *frame
    set: {error: {code: 404, message: "No handler for {{ request.json.method }}"}}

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
    - when: GET /shelly
      reply: {json: *info}

    # With the method in the path, the arguments are the body or the query, and the result has no frame.

    - when: /rpc/Shelly.GetDeviceInfo
      reply: {json: *info}

    - when: /rpc/Shelly.GetStatus
      reply: {json: *status}

    - when: /rpc/Shelly.GetConfig
      reply: {json: "{{ state.config }}"}

    - when: /rpc/Shelly.GetComponents
      reply: {json: "{{ state.components }}"}

    - when: /rpc/Shelly.ListMethods
      reply: {json: *methods}

    - when: /rpc/Shelly.Reboot
      reply: {json: null}
      push: {close: true}

    - when:
        path: {$regex: '^/rpc/(?P<kind>\w+)\.Get(?P<part>Status|Config)$'}
        if: request.params.kind | lower in state.config or (request.params.kind | lower ~ ':0') in state.config
      let:
        id: "{{ (request.json or request.query).get('id') }}"
        key: "{{ request.params.kind | lower ~ ('' if id is none else ':' ~ id) }}"
        status: *status
        part: "{{ status if request.params.part == 'Status' else state.config }}"
      reply:
        - if: key in part
          json: "{{ part[key] }}"
        - if: key not in part
          status: 500
          json: {code: -105, message: "Argument 'id', value {{ id }} not found!"}

    - when:
        path: /rpc/Switch.Set
        if: >-
          ('switch:' ~ (request.json or request.query).id) in state.status
          and (request.json or request.query).on in [true, false, 'true', 'false']
      let: &http_switch
        arguments: "{{ request.json or request.query }}"
        key: "switch:{{ arguments.id }}"
        was_on: "{{ state.status[key].output }}"
      merge:
        status.{{ key }}: {output: "{{ arguments.on in [true, 'true'] }}", source: HTTP_in}
      reply: {json: {was_on: "{{ was_on }}"}}

    - when:
        path: /rpc/Switch.Toggle
        if: ('switch:' ~ (request.json or request.query).id) in state.status
      let: *http_switch
      merge:
        status.{{ key }}: {output: "{{ not was_on }}", source: HTTP_in}
      reply: {json: {was_on: "{{ was_on }}"}}

    - when: {path: {$regex: ^/rpc/Switch\.(Set|Toggle)$}}
      reply: {status: 500, json: *bad_argument}

    # POST /rpc takes the same frames as the WebSocket.
    - *calls

  fallback:
    - *no_handler
    - {if: not request.json.method, status: 404, text: Not Found}

on_change:
  - of: status.*
    push:
      if: &may_listen state.password is none or connection.src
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
    txt: &txt {gen: "{{ state.info.gen }}", app: "{{ state.info.app }}", ver: "{{ state.info.ver }}"}
  - type: _http._tcp
    name: "{{ state.info.id }}"
    txt: *txt
