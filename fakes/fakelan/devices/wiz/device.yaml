format: 1
description: A WiZ colour bulb, over UDP
origin: {written: "from the datagrams that pywizlight sends and reads"}
ports: {udp: 38899}

state:
  system: {file: getSystemConfig.json}
  model: {file: getModelConfig.json}
  pilot: {file: getPilot.json}

fleet:
  system.result.mac: "{{ device.mac | replace(':', '') }}"

udp:
  rules:
    - when: {json: {method: getSystemConfig}}
      reply:
        json: &echo "{{ request.json | omit('params', 'hmac') }}"  # a reply repeats the method, and any id
        set: {env: pro, result: "{{ state.system.result }}"}

    - when: {json: {method: getModelConfig}}
      reply: {json: *echo, set: {env: pro, result: "{{ state.model.result }}"}}

    - when: {json: {method: getUserConfig}}
      let: {kelvin: "{{ state.model.result.cctRange }}"}
      reply:
        json: *echo
        set:
          env: pro
          result: {whiteRange: "{{ [kelvin[1], kelvin[2]] }}", extRange: "{{ [kelvin[0], kelvin[-1]] }}"}

    - when: {json: {method: getPilot}}
      reply:
        json: *echo
        set: {env: pro, result: "{{ state.pilot.result }}", result.mac: &mac "{{ state.system.result.mac }}"}

    - when:
        json: {method: {$regex: ^set(Pilot|State)$}, params: {}}
        if: >-
          request.json.params.get('dimming', 0) is not number or request.json.params.get('dimming', 0) > 100
          or request.json.params.get('temp', 1000) is not number
          or not 1000 <= request.json.params.get('temp', 1000) <= 12000
      reply: {json: *echo, set: {env: pro, error: {code: -32602, message: Invalid params}}}

    # A bulb shows a colour, a white or a scene. It reports only the one that it shows.
    - when: {json: {method: {$regex: ^set(Pilot|State)$}, params: {}}}
      let:
        asked: "{{ request.json.params }}"
        is_new_mode: "{{ ['r', 'g', 'b', 'c', 'w', 'temp', 'sceneId'] | select('in', asked) | list != [] }}"
        modeless: "{{ state.pilot.result | omit('r', 'g', 'b', 'c', 'w', 'temp', 'speed') | merge({'sceneId': 0}) }}"
        black: >-
          {{ {'r': 0, 'g': 0, 'b': 0, 'c': 0, 'w': 0} if 'temp' not in asked and 'sceneId' not in asked else {} }}
      set: {pilot.result: "{{ modeless | merge(black) if is_new_mode else state.pilot.result }}"}
      merge: {pilot.result: "{{ asked }}"}
      reply: &done {json: *echo, set: {env: pro, result: {success: true}}}

    - when: {json: {method: registration, params: {register: true, phoneIp: {$present: true}}}}
      subscribe:
        to: &phone "udp://{{ request.json.params.phoneIp }}:38900"
        push: &sync
          json: {method: syncPilot, env: pro, params: "{{ state.pilot.result }}"}
          set: {params.mac: *mac, params.src: udp}
      reply: &hello {json: *echo, set: {env: pro, result: {mac: *mac, success: true}}}

    # Discovery is this too, with a made-up phoneIp.
    - when: {json: {method: registration, params: {register: false, phoneIp: {$present: true}}}}
      unsubscribe: *phone
      reply: *hello

    - when: {json: {method: {$regex: ^(pulse|reboot|reset)$}}}
      reply: *done

    # Only sockets measure power. Clients ask anyway, and silence would cost them 13 seconds.
    - when: {json: {method: getPower}}
      reply: &unknown {json: *echo, set: {env: pro, error: {code: -32601, message: Method not found}}}

  fallback:
    - {if: request.json is mapping, <<: *unknown}
    - {if: request.json is not mapping, json: {env: pro, error: {code: -32700, message: Parse error}}}

on_change:
  of: pilot
  push: *sync
