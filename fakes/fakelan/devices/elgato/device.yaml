format: 1
description: An Elgato Key Light
origin: {written: "from the HTTP API that the elgato client speaks"}
ports: {http: 9123}

state:
  info: {file: accessory-info.json}
  lights: {file: lights.json}
  settings: {file: settings.json}

fleet:
  info.displayName: "{{ state.info.displayName }} {{ device.number }}"
  info.serialNumber: "{{ state.info.serialNumber[:-5] }}{{ '%05d' | format(90000 + device.number) }}"
  info.macAddress: "{{ device.mac | upper }}"

http:
  files: false
  rules:
    - when: GET /elgato/accessory-info
      reply: {json: "{{ state.info }}"}

    - when: {request: PUT /elgato/accessory-info, json: {displayName: {$present: true}}}
      set: {info.displayName: "{{ request.json.displayName }}"}

    - when: GET /elgato/lights
      reply: {json: "{{ state.lights }}"}

    # A light shows a colour or a white, and reports only the one that it shows.
    - &change
      when: {request: PUT /elgato/lights, json: {lights: [{hue: {$present: true}}]}}
      merge: {lights.lights: "{{ request.json.lights }}"}
      lists: {lights: index}
      delete: lights.lights.0.temperature
      reply: {json: "{{ state.lights }}"}

    - <<: *change
      when: {request: PUT /elgato/lights, json: {lights: [{temperature: {$present: true}}]}}
      delete: [lights.lights.0.hue, lights.lights.0.saturation]

    - <<: *change
      when: {request: PUT /elgato/lights, json: {lights: [{}]}}
      delete: []

    - when: GET /elgato/lights/settings
      reply: {json: "{{ state.settings }}"}

    - when: {request: PUT /elgato/lights/settings, json: {}}
      merge: {settings: "{{ request.json }}"}
      reply: {json: "{{ state.settings }}"}

    # Only the Key Light Mini has a battery, and its settings say so.
    - when: GET /elgato/battery-info
      reply:
        - {if: "'battery' in state.settings", file: battery-info.json}
        - {if: "'battery' not in state.settings", status: 404}

    # Each gets an empty 200. The journal shows that it came.
    - when: POST /elgato/identify
    - when: POST /elgato/restart
    - when: PUT /elgato/firmware-update/prepare
    - when: PUT /elgato/firmware-update/data
    - when: POST /elgato/firmware-update/execute

  fallback:
    - {if: request.method == 'PUT', status: 400}
    - {if: request.method != 'PUT', status: 404}

mdns:
  type: _elg._tcp
  name: "{{ state.info.productName }} {{ state.info.macAddress | default(device.mac) | replace(':', '') }}"
  txt:
    mf: Elgato
    md: "{{ state.info.productName }}"
    dt: "{{ state.info.hardwareBoardType }}"
    id: "{{ state.info.macAddress | default(device.mac | upper) }}"  # older firmware reports no address
    pv: "1.0"
