format: 1
description: A WLED light strip, with presets and a WebSocket
origin: {written: "from WLED's JSON API as of 0.15, and what the wled client asks of it"}
ports: {http: 80}

state:
  json: {file: json.json}  # state, info, effects and palettes
  presets: {file: presets.json}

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

    # Clients probe for these, and do without.
    - when: {method: GET, path: {$regex: ^/json/(fxdata|cfg)$}}
      reply: &not_found {status: 404, text: Not Found}

    # Saving and deleting a preset.
    - when:
        method: POST
        path: &json_api {$regex: ^/json(/state|/si)?/?$}
        json: {psave: {$present: true}}
      let:
        look: "{{ state.json.state | pick('on', 'bri', 'seg') }}"
        name: "{{ request.json | pick('n') }}"
      set:
        presets.{{ request.json.psave }}: "{{ look | merge(name) }}"
      reply: {json: {success: true}}

    - when: {method: POST, path: *json_api, json: {pdel: {$present: true}}}
      delete: presets.{{ request.json.pdel }}
      reply: {json: {success: true}}

    # Any other command is merged into the state. `set` then does what the firmware does beyond that.
    - &command
      when:
        method: POST
        path: *json_api
        json: {}
        if: &has_no_steps |-  # relative steps, such as "~10", are not covered
          '"~' not in request.text
      let:
        was: "{{ state.json.state }}"
        # `ps` chooses a preset, which is a saved command, or a playlist, which starts with its first preset.
        chosen: "{{ state.presets.get(request.json.get('ps') | string, {}) }}"
        chosen_id: "{{ request.json.ps if chosen else -1 }}"
        preset_id: "{{ chosen.playlist.ps[0] if 'playlist' in chosen else chosen_id }}"
        playlist_id: "{{ chosen_id if 'playlist' in chosen else -1 }}"
        asked: "{{ state.presets.get(preset_id | string, {}) | merge(request.json) }}"
        # Without `on`, a brightness turns the strip on, and a brightness of 0 turns it off.
        power: "{{ asked.get('on', asked.bri != 0 if 'bri' in asked else was.on) }}"
        # The AudioReactive usermod takes `enabled` and reports `on`.
        audio: "{{ asked.get('AudioReactive', {}) }}"
        usermods: "{{ {'AudioReactive': {'on': audio.enabled}} if 'enabled' in audio else {} }}"
      merge:
        json.state: "{{ asked }}"
        json: {state: "{{ usermods }}"}
      lists: {seg: id, col: index}
      ignore: [v, tt, np, rb, time, n, ql, ps, pl, AudioReactive]  # these are not stored as they come
      each: "{{ state.json.state.seg }}"
      set:
        # Segments. A `stop` of 0 deletes one, and "t" toggles.
        json.state.seg: "{{ state.json.state.seg | selectattr('stop') | list }}"
        json.state.seg[id={{ item.id }}].len: "{{ item.stop - item.get('start', 0) }}"
        json.state.seg[id={{ item.id }}].on: >-
          {{ not (was.seg | find(id=item.id)).on if item.get('on') == 't' else item.get('on', true) }}
        # The whole strip. Turned off by a brightness of 0, it keeps its last brightness.
        json.state.on: "{{ not was.on if power == 't' else power }}"
        json.state.bri: "{{ asked.get('bri') or was.bri }}"
        # Changing the brightness or a segment by hand leaves the preset.
        json.state.ps: "{{ preset_id if chosen or 'bri' in asked or 'seg' in asked else was.ps }}"
        json.state.pl: "{{ playlist_id if chosen else was.pl }}"
        # Sync is received while it has a group, and the nightlight reports its seconds left.
        json.state.udpn.recv: >-
          {{ asked.udpn.rgrp != 0 if 'rgrp' in asked.get('udpn', {}) else state.json.state.udpn.recv }}
        json.state.nl.rem: "{{ state.json.state.nl.dur * 60 if state.json.state.nl.on else -1 }}"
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
      set: {json.info.uptime: "{{ 0 - device.uptime | int }}"}  # so that it counts from 0 again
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
    - <<: *command
      when: {json: {}, if: *has_no_steps}
      reply:
        - if: state.json.state == was and not request.json.v
          json: {success: true}
        - if: state.json.state == was and request.json.v
          <<: *status

on_change:
  - of: json
    push: *status

  - of: presets  # clients read the presets again when this time moves
    set: {json.info.fs.pmt: "{{ [now | int, state.json.info.fs.pmt + 1] | max }}"}

mdns:
  type: _wled._tcp
  txt: {mac: "{{ state.json.info.mac }}"}
