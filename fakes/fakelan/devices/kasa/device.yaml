format: 1
description: A TP-Link Kasa plug with an energy meter, over TCP and UDP
origin: {written: "from what python-kasa sends to an HS110 and reads from it"}
ports: {tcp: 9999, udp: 9999}

state:
  modules: {file: modules.json}  # what each module's methods answer
  switched_at: "{{ now - state.modules.system.get_sysinfo.on_time }}"

fleet:
  modules.system.get_sysinfo.alias: "{{ state.modules.system.get_sysinfo.alias }} {{ device.number }}"
  modules.system.get_sysinfo.mac: "{{ device.mac | upper }}"
  modules.system.get_sysinfo.deviceId: >-
    {{ state.modules.system.get_sysinfo.deviceId[:-12] }}{{ device.mac | replace(':', '') | upper }}

tcp:
  framing: {length: 4}
  codec: Cipher
  rules: &batch
    - {when: {json: {}}, handler: answer}

udp:  # also how clients discover the plug
  codec: Cipher
  rules: *batch

on_change:
  of: modules.system.get_sysinfo.relay_state
  set: {switched_at: "{{ now }}"}
