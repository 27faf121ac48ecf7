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

websocket:
  path: /rpc
  rules:
    - handler: check_password

    # Each call names its `result`, and *answer wraps that in a frame. POST /rpc shares this list.
    - &calls
      - when: {path: /rpc, json: {method: Shelly.GetConfig}}
        let: {result: "{{ state.config }}"}
        <<: &answer
          set: {connection.src: &caller "{{ request.json.get('src') }}"}
          reply:
            json: &frame {id: "{{ request.json.get('id') }}", src: "{{ state.info.id }}", dst: *caller}
            set: {result: "{{ result }}"}

      - when: {path: /rpc, json: {method: Shelly.GetDeviceInfo}}
        let:
          result: &info >-
            {{ state.info | merge({'auth_en': state.password is not none,
                                   'auth_domain': none if state.password is none else state.info.id}) }}
        <<: *answer
        set: {connection.src: "{{ request.json.get('src') if state.password is none else connection.get('src') }}"}

      - when: {path: /rpc, json: {method: Shelly.GetStatus}}
        let:
          result: &status >-
            {{ state.status | merge({'sys': {'uptime': state.status.sys.uptime + device.uptime | int,
                                             'unixtime': now | int}}) }}
        <<: *answer

      - when: {path: /rpc, json: {method: Shelly.GetComponents}}
        let: {result: "{{ state.components }}"}
        <<: *answer

      - when: {path: /rpc, json: {method: Shelly.ListMethods}}
        let:
          result: &methods
            methods: [Shelly.GetDeviceInfo, Shelly.GetConfig, Shelly.GetStatus, Shelly.GetComponents,
                      Shelly.ListMethods, Shelly.CheckForUpdate, Shelly.Update, Shelly.Reboot,
                      Switch.Set, Switch.Toggle, Switch.GetStatus, Switch.GetConfig, Switch.SetConfig,
                      Sys.GetStatus, Sys.GetConfig, Sys.SetConfig, KVS.Get, KVS.Set, Script.List, WiFi.Scan]
        <<: *answer

      # A component's key is its kind, then its id if it has one: "sys", "switch:0".
      - when:
          path: /rpc
          json:
            method: {$regex: '^(?P<kind>\w+)\.(Set|Toggle|[GS]etConfig|GetStatus)$'}
            params: {id: {$present: true}}
          if: >-
            request.params.kind | lower ~ ':0' in state.config
            and request.params.kind | lower ~ ':' ~ request.json.params.id not in state.config
        reply:
          json: *frame
          set: {error: {code: -105, message: "Argument 'id', value {{ request.json.params.id }} not found!"}}

      - when:
          path: /rpc
          json: {method: Switch.Set, params: {id: {$present: true}}}
          if: request.json.params.on is boolean
        let: &switch
          key: "switch:{{ request.json.params.id }}"
          result: {was_on: "{{ state.status[key].output }}"}
          source: "{{ 'WS_in' if request.protocol == 'websocket' else 'HTTP_in' }}"
        merge: {"status.{{ key }}": {output: "{{ request.json.params.on }}", source: "{{ source }}"}}
        <<: *answer

      - when: {path: /rpc, json: {method: Switch.Toggle, params: {id: {$present: true}}}}
        let: *switch
        merge: {"status.{{ key }}": {output: "{{ not result.was_on }}", source: "{{ source }}"}}
        <<: *answer

      - when: {path: /rpc, json: {method: {$regex: ^Switch\.(Set|Toggle)$}}}
        reply: {json: *frame, set: {error: &bad_argument {code: -103, message: Missing or invalid argument}}}

      - when:
          path: /rpc
          json: {method: {$regex: '^(?P<kind>\w+)\.Get(?P<part>Status|Config)$'}}
          if: &is_component >-
            request.params.kind | lower ~ (':0' if request.json.get('params', {}).id is defined else '') in state.config
        let:
          key: &key >-
            {{ request.params.kind | lower
               ~ (':' ~ request.json.params.id if 'id' in request.json.get('params', {}) else '') }}
          status: *status
          result: "{{ (status if request.params.part == 'Status' else state.config)[key] }}"
        <<: *answer

      - when:
          path: /rpc
          json: {method: {$regex: '^(?P<kind>\w+)\.SetConfig$'}, params: {config: {}}}
          if: *is_component
        let: {key: *key, result: {restart_required: false}, revision: {cfg_rev: "{{ state.status.sys.cfg_rev + 1 }}"}}
        merge:
          config.{{ key }}: "{{ request.json.params.config }}"
          config.sys: "{{ revision }}"
          status.sys: "{{ revision }}"
        <<: *answer

      - when: {path: /rpc, json: {method: KVS.Set, params: {key: {$present: true}, value: {$present: true}}}}
        let: {result: {etag: "{{ request.json.params.value | sha256 }}", rev: "{{ count }}"}}
        merge: {"kvs.{{ request.json.params.key }}": {etag: "{{ result.etag }}"}}
        <<: *answer
        set: {connection.src: *caller, "kvs.{{ request.json.params.key }}.value": "{{ request.json.params.value }}"}

      - when: {path: /rpc, json: {method: KVS.Get}, if: request.json.params.key in state.kvs}
        let: {result: "{{ state.kvs[request.json.params.key] }}"}
        <<: *answer

      - when: {path: /rpc, json: {method: KVS.Get, params: {key: {$present: true}}}}
        reply:
          json: *frame
          set: {error: {code: -105, message: "Argument 'key', value '{{ request.json.params.key }}' not found!"}}

      - when: {path: /rpc, json: {method: Shelly.CheckForUpdate}}
        let: {result: "{{ state.status.sys.available_updates }}"}
        <<: *answer

      - {when: {path: /rpc, json: {method: Script.List}}, let: {result: {scripts: []}}, <<: *answer}
      - {when: {path: /rpc, json: {method: WiFi.Scan}}, let: {result: {results: []}}, <<: *answer}
      - {when: {path: /rpc, json: {method: Shelly.Update}}, let: {result: null}, <<: *answer}
      - {when: {path: /rpc, json: {method: Shelly.Reboot}}, let: {result: null}, <<: *answer, push: {close: true}}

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
    - {when: GET /shelly, reply: {json: *info}}

    # With the method in the path, the arguments are the query or the body, and the result comes bare.
    - {when: /rpc/Shelly.GetDeviceInfo, reply: {json: *info}}
    - {when: /rpc/Shelly.GetStatus, reply: {json: *status}}
    - {when: /rpc/Shelly.GetConfig, reply: {json: "{{ state.config }}"}}
    - {when: /rpc/Shelly.GetComponents, reply: {json: "{{ state.components }}"}}
    - {when: /rpc/Shelly.ListMethods, reply: {json: *methods}}

    - when:
        path: {$regex: '^/rpc/(?P<kind>\w+)\.Get(?P<part>Status|Config)$'}
        if: request.params.kind | lower in state.config or request.params.kind | lower ~ ':0' in state.config
      let:
        id: &id "{{ (request.json or request.query).get('id') }}"
        key: "{{ request.params.kind | lower ~ ('' if id is none else ':' ~ id) }}"
        status: *status
        part: "{{ status if request.params.part == 'Status' else state.config }}"
      reply:
        - {if: key in part, json: "{{ part[key] }}"}
        - {if: key not in part, status: 500, json: {code: -105, message: "Argument 'id', value {{ id }} not found!"}}

    - when:
        path: {$regex: ^/rpc/Switch\.(Set|Toggle)$}
        if: >-
          'switch:' ~ (request.json or request.query).id in state.status
          and ('Toggle' in request.path or (request.json or request.query).on in [true, false, 'true', 'false'])
      let:
        id: *id
        was_on: "{{ state.status['switch:' ~ id].output }}"
        output: "{{ not was_on if 'Toggle' in request.path else (request.json or request.query).on in [true, 'true'] }}"
      merge: {"status.switch:{{ id }}": {output: "{{ output }}", source: HTTP_in}}
      reply: {json: {was_on: "{{ was_on }}"}}

    - when: {path: {$regex: ^/rpc/Switch\.(Set|Toggle)$}}
      reply: {status: 500, json: *bad_argument}

    - {when: /rpc/Shelly.Reboot, reply: {json: null}, push: {close: true}}

    - *calls

  fallback:
    - *no_handler
    - {if: not request.json.method | default(false), status: 404, text: Not Found}

on_change:
  - of: status.*
    push:
      if: &may_listen state.password is none or connection.src
      json:
        <<: &notice {src: "{{ state.info.id }}", dst: "{{ connection.get('src') }}"}
        method: NotifyStatus
        params:
          ts: "{{ now | round(2) }}"
          "{{ change.key }}": >-
            {{ change.delta | merge({'id': change.value.id}) if 'id' in (change.value or {}) else change.delta }}

  - of: config
    set: {info.name: "{{ state.config.sys.device.name }}"}
    push:
      if: *may_listen
      json:
        <<: *notice
        method: NotifyEvent
        params:
          ts: "{{ now | round(2) }}"
          events:
            - component: sys
              event: config_changed
              cfg_rev: "{{ state.status.sys.cfg_rev }}"
              restart_required: false

mdns:
  - &service
    type: _shelly._tcp
    name: "{{ state.info.id }}"
    txt: {gen: "{{ state.info.gen }}", app: "{{ state.info.app }}", ver: "{{ state.info.ver }}"}
  - {<<: *service, type: _http._tcp}
