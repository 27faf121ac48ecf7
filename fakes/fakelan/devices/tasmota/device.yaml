format: 1
description: A metering plug with Tasmota, over MQTT and HTTP
origin: {written: "from Tasmota's firmware source, and the messages that hatasmota sends and reads"}
ports: {http: 80}

state:
  power: false
  reported: false  # the power that it last published
  energy: {Total: 12.345, Yesterday: 0.42, Today: 0.137, Power: 0, ApparentPower: 0, ReactivePower: 0, Factor: 0.0, Voltage: 230, Current: 0.0}
  name: Tasmota
  friendly_name: Tasmota
  topic: "{{ device.name }}"
  mac: "02:FA:00:00:00:0A"
  version: 13.1.0
  password: null  # of the web server
  broker: ""  # a real broker's URL, in place of the LAN's

fleet:
  mac: "{{ device.mac | upper }}"
  name: "Tasmota {{ device.number }}"
  friendly_name: "Tasmota {{ device.number }}"

mqtt:
  broker: "{{ state.broker }}"
  client_id: "DVES_{{ (state.mac | replace(':', ''))[6:] }}"
  subscribe:
    - "cmnd/{{ state.topic }}/#"
    - cmnd/tasmotas/#
    - "cmnd/DVES_{{ (state.mac | replace(':', ''))[6:] }}_fb/#"
  will: {topic: "tele/{{ state.topic }}/LWT", text: Offline, qos: 1, retain: true}
  on_connect: {handler: greet}
  rules:
    - when: {topic: "cmnd/+/{*command}"}
      handler: over_mqtt
  fallback: {topic: "stat/{{ state.topic }}/RESULT", json: {Command: Unknown}}

http:
  files: false
  rules:
    - when: {path: /cm}
      handler: over_http
  fallback:
    - {if: request.path == '/cm', json: {Command: Unknown}}
    - {if: request.path != '/cm', status: 404, text: File Not Found}

on_change:
  - {of: power, handler: report_power}
  - {of: name, handler: rediscover}
  - {of: friendly_name, handler: rediscover}

timers: {every: 300, handler: telemetry}
