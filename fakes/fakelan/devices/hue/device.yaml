format: 1
description: A Philips Hue bridge, with TLS, an application key and an event stream
origin: {written: "from version 2 of the CLIP API, as aiohue uses it, and version 1 as node-hue-api does"}
ports: {https: 443, http: 80}
certificate: {subject: "{{ (state.resources | find(type='bridge')).bridge_id }}"}  # clients compare the two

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
    # API v2 is only behind TLS, unless the bridge was added with tls=False. On the plain port it is not found.
    tokens: "{{ state.key if peer.secure or 'https' not in device.ports else [] }}"
    open: [GET /, {path: {$regex: ^/api(/|$)}}]  # API v1 has the key in its paths
    reply:
      status: "{{ 403 if peer.secure or 'https' not in device.ports else 404 }}"
      json:
        errors: [{description: "{{ 'unauthorized user' if peer.secure or 'https' not in device.ports else 'Not Found' }}"}]
        data: []
  rules:
    - when: GET /
      reply: {text: <title>Hue Bridge</title>, headers: {Content-Type: text/html}}

    # API v1: who the bridge is, pairing, lights and groups.

    - when: {method: GET, path: {$regex: '^/api(/[^/]+)?/config$'}}
      handler: config

    - when: {method: POST, path: &pairing {$regex: ^/api/?$}, json: {devicetype: {$present: true}}}
      let:
        streaming: "{{ {'clientkey': (state.key | sha256)[:32] | upper} if request.json.get('generateclientkey') else {} }}"
      reply:
        - if: state.link_button
          json: [{success: "{{ streaming | merge({'username': state.key}) }}"}]
        - if: not state.link_button
          json: [{error: {type: 101, address: "", description: link button not pressed}}]

    - when: {method: POST, path: *pairing}
      reply: {json: [{error: {type: 5, address: /, description: invalid/missing parameters in body}}]}

    - when: {method: GET, path: {$regex: '^/api/[^/]+(/(lights|groups)(/\d+)?)?/?$'}}
      handler: v1_get

    - {when: "PUT /api/{key}/lights/{number}/state", handler: v1_put}
    - {when: "PUT /api/{key}/groups/{number}/action", handler: v1_put}

    # Listing and adding resources.

    - when: GET /clip/v2/resource
      reply: {json: {errors: [], data: "{{ state.resources }}"}}

    - when: GET /clip/v2/resource/{type}
      let:
        found: "{{ state.resources | selectattr('type', 'eq', request.params.type) | list }}"
      reply: {json: {errors: [], data: "{{ found }}"}}

    - when:
        method: {$regex: ^(POST|DELETE)$}
        path: {$regex: '^/clip/v2/resource/(light|grouped_light|bridge|button|motion|temperature)(/|$)'}
      reply: {status: 405, json: {errors: [{description: Method Not Allowed}], data: []}}

    - {when: {request: "POST /clip/v2/resource/{type}", json: {}}, handler: check}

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

    - when: POST /clip/v2/resource/{type}
      reply: &not_json {status: 400, json: {errors: [{description: JSON parse error}], data: []}}

    # One resource. After this first rule, the others know that it exists.

    - when:
        path: /clip/v2/resource/{type}/{id}
        if: not state.resources | find(id=request.params.id, type=request.params.type)
      reply: &not_found {status: 404, json: {errors: [{description: Not Found}], data: []}}

    - when: GET /clip/v2/resource/{type}/{id}
      let:
        target: "{{ state.resources | find(id=request.params.id) }}"
      reply: {json: {errors: [], data: ["{{ target }}"]}}

    - when: DELETE /clip/v2/resource/{type}/{id}
      delete: resources[id={{ request.params.id }}]
      reply:
        json: {errors: [], data: [{rid: "{{ request.params.id }}", rtype: "{{ request.params.type }}"}]}

    - when:
        request: PUT /clip/v2/resource/{type}/{id}
        json: {}
      handler: put

    - when: PUT /clip/v2/resource/{type}/{id}
      reply: *not_json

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
