format: 1
description: A WLED light strip, with presets and a WebSocket
origin: {written: "from WLED's JSON API as of 0.15, and what the wled client asks of it"}
ports: {http: 80}

state:
  json: {file: json.json}  # state, info, effects and palettes
  presets: {file: presets.json}
  config: {file: cfg.json}
  playlist: null  # the one that runs, with its `step`

fleet:
  json.info.name: "{{ state.json.info.name }} {{ device.number }}"
  json.info.mac: "{{ device.mac | replace(':', '') }}"

# In YAML, &name marks a value and *name repeats it. "<<: *name" repeats a mapping's keys.
http:
  files: false
  rules:
    - when: GET /json
      reply:
        json: "{{ state.json }}"
        set: &live  # to a client, an uptime that stands still is a reboot at each poll
          info.uptime: &uptime "{{ state.json.info.uptime + device.uptime | int }}"
          info.ip: "{{ device.host }}"

    - when: GET /json/si
      reply: &status
        json: {state: "{{ state.json.state }}", info: "{{ state.json.info }}"}
        set: *live

    - when: GET /json/info
      reply:
        json: "{{ state.json.info }}"
        set: {uptime: *uptime, ip: "{{ device.host }}"}

    - when: GET /json/state
      reply: {json: "{{ state.json.state }}"}

    - when: {method: GET, path: {$regex: ^/json/eff(ects)?$}}
      reply: {json: "{{ state.json.effects }}"}

    - when: {method: GET, path: {$regex: ^/json/pal(ettes)?$}}
      reply: {json: "{{ state.json.palettes }}"}

    - when: GET /presets.json
      reply: {json: "{{ state.presets }}"}

    - when: {method: GET, path: {$regex: ^/(json/cfg|cfg\.json)$}}
      reply:
        json: "{{ state.config }}"
        set: {id.name: "{{ state.json.info.name }}", hw.led.total: "{{ state.json.info.leds.count }}"}

    - when: {request: POST /json/cfg, json: {}}
      merge: {config: "{{ request.json | pick(*(state.config | list)) }}"}
      reply: {json: {success: true}}

    # Clients probe for this, and do without.
    - when: GET /json/fxdata
      reply: &not_found {status: 404, text: Not Found}

    - when:
        method: POST
        path: &json_api {$regex: ^/json(/state|/si)?/?$}
        json: {rb: true, psave: {$present: false}}
      set: &restart {json.info.uptime: "{{ 0 - device.uptime | int }}"}  # so that it counts from 0 again
      reply: {json: {success: true}}
      push: {close: 1012}

    - when:
        method: POST
        path: *json_api
        json: {}
        if: &is_covered "'win' not in request.json"  # which holds a call of the older API
      handler: command
      reply:  # `v` asks for the new state
        - if: not request.json.v
          json: {success: true}
        - if: request.json.v and 'state' in request.path
          json: "{{ state.json.state }}"
        - if: request.json.v and 'state' not in request.path
          <<: *status

    - when: {method: POST, path: *json_api, if: request.json is not mapping}
      reply: {status: 400, json: {error: 9}}

    - when: GET /reset
      set: *restart
      reply: {text: "<h2>Rebooting now...</h2>", headers: {Content-Type: text/html}}
      push: {close: 1012}

    - when: POST /update
      reply: {text: "<h2>Update successful!</h2>", headers: {Content-Type: text/html}}

  fallback: *not_found

websocket:
  path: /ws
  on_connect: {reply: *status}
  rules:
    - when: p
      reply: {text: pong}

    # The same commands as by POST. One that changes something has no reply: on_change tells everyone.
    - when: {json: {}, if: *is_covered}
      let: {was: "{{ state.json.state }}"}
      handler: command
      reply:
        - if: state.json.state == was and not request.json.v
          json: {success: true}
        - if: state.json.state == was and request.json.v
          <<: *status

on_change:
  - of: json
    push: *status

  - of: config.id.name
    set: {json.info.name: "{{ change.value }}"}

  - of: presets  # clients read the presets again when this time moves
    set: {json.info.fs.pmt: "{{ [now | int, state.json.info.fs.pmt + 1] | max }}"}

mdns:
  type: _wled._tcp
  txt: {mac: "{{ state.json.info.mac }}"}
