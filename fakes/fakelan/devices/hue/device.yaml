format: 1
description: A Philips Hue bridge, with TLS, an application key and an event stream
origin: {written: "from version 2 of the CLIP API, as aiohue uses it"}
ports: {http: 443}

state:
  key: fakelan
  link_button: true  # whether a client may pair
  resources: {file: resources.json}

fleet:
  resources[type=bridge].bridge_id: "{{ (device.mac[:8] ~ 'fffe' ~ device.mac[8:]) | replace(':', '') }}"
  resources[id={{ (state.resources | find(type='bridge')).owner.rid }}].metadata.name: Hue Bridge {{ device.number }}

http:
  tls: true
  files: false
  auth:
    scheme: key
    header: hue-application-key
    tokens: "{{ state.key }}"
    open: [GET /api/config, GET /api/0/config, POST /api]
    reply: {status: 403, json: {errors: [{description: unauthorized user}], data: []}}
  rules:
    - when: {method: GET, path: {$regex: ^/api(/0)?/config$}}
      let:
        bridge: "{{ state.resources | find(type='bridge') }}"
        box: "{{ state.resources | find(id=bridge.owner.rid) }}"
      reply:
        json:
          name: "{{ box.metadata.name }}"
          bridgeid: "{{ bridge.bridge_id | upper }}"
          mac: "{{ (bridge.bridge_id[:6] ~ bridge.bridge_id[-6:]) | batch(2) | map('join') | join(':') }}"
          modelid: "{{ box.product_data.model_id }}"
          swversion: "{{ box.product_data.software_version | split('.') | last }}"
          apiversion: "{{ (box.product_data.software_version | split('.') | list)[:2] | join('.') }}.0"

    - when: {request: POST /api, json: {devicetype: {$present: true}}}
      reply:
        - if: state.link_button
          json: [{success: {username: "{{ state.key }}"}}]
        - if: not state.link_button
          json: [{error: {type: 101, address: "", description: link button not pressed}}]

    - when: GET /clip/v2/resource
      reply: {json: {errors: [], data: "{{ state.resources }}"}}

    - when: GET /clip/v2/resource/{type}
      reply: {json: {errors: [], data: "{{ state.resources | selectattr('type', 'eq', request.params.type) | list }}"}}

    # aiohue adds a geofence client after a minute, and renames it to keep the event stream alive.
    - when: {request: "POST /clip/v2/resource/{type}", json: {}}
      let: {id: "00000000-0000-4000-9000-{{ '%012d' | format(count) }}"}
      merge: {resources: ["{{ request.json | merge({'id': id, 'type': request.params.type}) }}"]}
      lists: {resources: id}
      reply: {json: {errors: [], data: [{rid: "{{ id }}", rtype: "{{ request.params.type }}"}]}}

    - when:
        path: /clip/v2/resource/{type}/{id}
        if: not state.resources | find(id=request.params.id, type=request.params.type)
      reply: &not_found {status: 404, json: {errors: [{description: Not Found}], data: []}}

    - when: GET /clip/v2/resource/{type}/{id}
      reply: {json: {errors: [], data: ["{{ state.resources | find(id=request.params.id) }}"]}}

    - when: DELETE /clip/v2/resource/{type}/{id}
      delete: resources[id={{ request.params.id }}]
      reply: &done {json: {errors: [], data: [{rid: "{{ request.params.id }}", rtype: "{{ request.params.type }}"}]}}

    - when: {request: "PUT /clip/v2/resource/{type}/{id}", json: {recall: {}}, if: request.params.type == 'scene'}
      let:
        scene: "{{ state.resources | find(id=request.params.id) }}"
        ids: "{{ state.resources | map(attribute='id') | list }}"
      each: "{{ scene.actions | selectattr('target.rid', 'in', ids) | list }}"
      merge:
        resources[id={{ item.target.rid }}]: >-
          {{ item.action | pick('on', 'dimming', 'color', 'color_temperature')
             | merge(request.json.recall | pick('dimming')) }}
        resources[id={{ scene.id }}].status:
          active: "{{ 'dynamic_palette' if request.json.recall.get('action') == 'dynamic_palette' else 'static' }}"
      reply: *done

    - when:
        request: "PUT /clip/v2/resource/{type}/{id}"
        json: {recall: {action: {$present: true}}}
        if: request.params.type == 'smart_scene'
      set:
        resources[id={{ request.params.id }}].state: >-
          {{ 'active' if request.json.recall.action == 'activate' else 'inactive' }}
      reply: *done

    # A grouped light passes the command on to the lights of its room or zone. Each takes the features that it has.
    - when: {request: "PUT /clip/v2/resource/{type}/{id}", json: {}}
      let:
        target: "{{ state.resources | find(id=request.params.id) }}"
        group: "{{ state.resources | find(id=target.owner.rid) if target.type == 'grouped_light' else none }}"
        members: "{{ group.children | map(attribute='rid') | list if group else [] }}"
        lights: "{{ state.resources | selectattr('type', 'eq', 'light') | list if group else [] }}"
        asked: >-
          {{ request.json
             | merge({'color_temperature': {'mirek_valid': true}} if 'color_temperature' in request.json
                     else {'color_temperature': {'mirek_valid': false, 'mirek': none}} if 'color' in request.json
                     else {})
             | merge({'effects': {'status': request.json.effects.effect}} if 'effects' in request.json else {}) }}
      each: >-
        {{ [target] + lights | selectattr('id', 'in', members) | list
           + lights | selectattr('owner.rid', 'in', members) | list }}
      merge:
        resources[id={{ item.id }}]: >-
          {{ asked | pick('on', 'dimming') if item.type == 'grouped_light' else asked | pick(*(item | list)) }}
      # Transitions and alerts pass, and leave no state.
      ignore: [id, type, dynamics, alert, identify, signaling, dimming_delta, color_temperature_delta]
      reply: *done

    - when: PUT /clip/v2/resource/{type}/{id}
      reply: {status: 400, json: {errors: [{description: JSON parse error}], data: []}}

  fallback: *not_found

sse:
  path: /eventstream/clip/v2
  on_connect:
    reply: {text: ": hi\n\n", raw: true}

on_change:
  of: resources.*
  let:
    kind: "{{ 'add' if change.was is none else 'delete' if change.value is none else 'update' }}"
    features: "{{ ['id', 'id_v1', 'type', 'owner'] + (change.delta or {}) | list }}"
  push:
    id: "{{ now | int }}:{{ count }}"
    json:
      - id: "00000000-0000-4000-a000-{{ '%012d' | format(count) }}"
        type: "{{ kind }}"
        creationtime: "{{ now | date }}"
        data: ["{{ (change.value or change.was) | pick(*features) }}"]

mdns:
  type: _hue._tcp
  name: Hue Bridge - {{ (state.resources | find(type='bridge')).bridge_id[-6:] | upper }}
  txt: {bridgeid: "{{ (state.resources | find(type='bridge')).bridge_id }}", modelid: BSB002}
