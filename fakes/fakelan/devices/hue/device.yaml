format: 1
description: A Philips Hue bridge, with TLS, an application key and an event stream
origin: {written: "from version 2 of the CLIP API, as aiohue uses it"}
ports: {https: 443, http: 80}

state:
  key: fakelan
  link_button: true  # whether a client may pair
  resources: {file: resources.json}

fleet:
  resources[type=bridge].bridge_id: "{{ (device.mac[:8] ~ 'fffe' ~ device.mac[8:]) | replace(':', '') }}"
  # The name belongs to the device that owns the bridge resource.
  resources[id={{ (state.resources | find(type='bridge')).owner.rid }}].metadata.name: Hue Bridge {{ device.number }}

# In YAML, &name marks a value and *name repeats it.
http:
  files: false
  auth:
    scheme: key
    header: hue-application-key
    tokens: "{{ state.key }}"
    open: [GET /api/config, GET /api/0/config, POST /api]
    reply: {status: 403, json: {errors: [{description: unauthorized user}], data: []}}
  rules:
    # What is left of API v1: who the bridge is, and pairing.

    - when: {method: GET, path: {$regex: ^/api(/0)?/config$}}
      let:
        bridge: "{{ state.resources | find(type='bridge') }}"
        owner: "{{ state.resources | find(id=bridge.owner.rid) }}"
        mac: "{{ bridge.bridge_id[:6] ~ bridge.bridge_id[-6:] }}"  # the id is the MAC address around fffe
        version: "{{ owner.product_data.software_version | split('.') | list }}"
      reply:
        json:
          name: "{{ owner.metadata.name }}"
          bridgeid: "{{ bridge.bridge_id | upper }}"
          mac: "{{ mac | batch(2) | map('join') | join(':') }}"
          modelid: "{{ owner.product_data.model_id }}"
          swversion: "{{ version | last }}"
          apiversion: "{{ version[:2] | join('.') }}.0"

    - when: {request: POST /api, json: {devicetype: {$present: true}}}
      reply:
        - if: state.link_button
          json: [{success: {username: "{{ state.key }}"}}]
        - if: not state.link_button
          json: [{error: {type: 101, address: "", description: link button not pressed}}]

    # Listing and adding resources.

    - when: GET /clip/v2/resource
      reply: {json: {errors: [], data: "{{ state.resources }}"}}

    - when: GET /clip/v2/resource/{type}
      let:
        found: "{{ state.resources | selectattr('type', 'eq', request.params.type) | list }}"
      reply: {json: {errors: [], data: "{{ found }}"}}

    # aiohue adds a geofence client after a minute, and renames it to keep the event stream alive.
    - when:
        request: POST /clip/v2/resource/{type}
        json: {}
      let:
        id: "00000000-0000-4000-9000-{{ '%012d' | format(count) }}"
        added: "{{ request.json | merge({'id': id, 'type': request.params.type}) }}"
      merge: {resources: ["{{ added }}"]}
      lists: {resources: id}  # an item with a new id is appended
      reply:
        json: {errors: [], data: [{rid: "{{ id }}", rtype: "{{ request.params.type }}"}]}

    # One resource. After this first rule, the others know that it exists.

    - when:
        path: /clip/v2/resource/{type}/{id}
        if: not state.resources | find(id=request.params.id, type=request.params.type)
      reply: &not_found {status: 404, json: {errors: [{description: Not Found}], data: []}}

    - when: GET /clip/v2/resource/{type}/{id}
      let:
        target: &target "{{ state.resources | find(id=request.params.id) }}"
      reply: {json: {errors: [], data: ["{{ target }}"]}}

    - when: DELETE /clip/v2/resource/{type}/{id}
      delete: resources[id={{ request.params.id }}]
      reply: &done
        json: {errors: [], data: [{rid: "{{ request.params.id }}", rtype: "{{ request.params.type }}"}]}

    # Recalling a scene applies each of its actions whose light still exists.
    - when:
        request: PUT /clip/v2/resource/{type}/{id}
        json: {recall: {}}
        if: request.params.type == 'scene'
      let:
        scene: *target
        recall: "{{ request.json.recall }}"
        ids: "{{ state.resources | map(attribute='id') | list }}"
      each: "{{ scene.actions | selectattr('target.rid', 'in', ids) | list }}"
      merge:
        resources[id={{ item.target.rid }}]: >-
          {{ item.action | pick('on', 'dimming', 'color', 'color_temperature') | merge(recall | pick('dimming')) }}
        resources[id={{ scene.id }}].status:
          active: "{{ 'dynamic_palette' if recall.get('action') == 'dynamic_palette' else 'static' }}"
      reply: *done

    - when:
        request: PUT /clip/v2/resource/{type}/{id}
        json: {recall: {action: {$present: true}}}
        if: request.params.type == 'smart_scene'
      set:
        resources[id={{ request.params.id }}].state: >-
          {{ 'active' if request.json.recall.action == 'activate' else 'inactive' }}
      reply: *done

    # A grouped light passes the command on: a zone lists its lights, and a room the devices that own them.
    - when:
        request: PUT /clip/v2/resource/{type}/{id}
        json: {}
        if: request.params.type == 'grouped_light'
      let:
        # The command, with what a light then reports: whether it shows a white, and which effect runs.
        asked: &asked >-
          {{ request.json
             | merge({'color_temperature': {'mirek_valid': true}} if 'color_temperature' in request.json
                     else {'color_temperature': {'mirek_valid': false, 'mirek': none}} if 'color' in request.json
                     else {})
             | merge({'effects': {'status': request.json.effects.effect}} if 'effects' in request.json else {}) }}
        target: *target
        group: "{{ state.resources | find(id=target.owner.rid) }}"
        members: "{{ group.children | map(attribute='rid') | list if group else [] }}"
        lights: "{{ state.resources | selectattr('type', 'eq', 'light') | list }}"
        in_zone: "{{ lights | selectattr('id', 'in', members) | list }}"
        in_room: "{{ lights | selectattr('owner.rid', 'in', members) | list }}"
      each: "{{ in_zone + in_room }}"
      merge:
        resources[id={{ target.id }}]: "{{ asked | pick('on', 'dimming') }}"
        resources[id={{ item.id }}]: "{{ asked | pick(*(item | list)) }}"  # the features that this light has
      # Transitions and alerts are accepted, and leave no state.
      ignore: &not_stored [id, type, dynamics, alert, identify, signaling, dimming_delta, color_temperature_delta]
      reply: *done

    # Any other resource takes the features that it has.
    - when:
        request: PUT /clip/v2/resource/{type}/{id}
        json: {}
      let: {asked: *asked, target: *target}
      merge:
        resources[id={{ target.id }}]: "{{ asked | pick(*(target | list)) }}"
      ignore: *not_stored
      reply: *done

    - when: PUT /clip/v2/resource/{type}/{id}
      reply: {status: 400, json: {errors: [{description: JSON parse error}], data: []}}

  fallback: *not_found

sse:
  path: /eventstream/clip/v2
  on_connect:
    reply: {text: ": hi\n\n", raw: true}

# An event carries what identifies the resource, and each feature that changed.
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
