format: 1
description: A vendor's cloud, with OAuth2, pages, a rate limit and signed webhooks
origin: {written: "from RFC 6749, 6750, 6585 and 7009; the API under /v1 is made up"}
ports: {http: 443}  # it speaks plain HTTP until you add it with tls=True

state:
  client: {id: fakelan, secret: fakelan}
  token_seconds: 3600
  page_size: 2
  limit: {requests: 100, seconds: 60}
  devices: {file: devices.json}
  # What the service keeps track of. Delete a token to revoke it.
  access_tokens: {}  # each with the time when it expires
  refresh_tokens: {}
  codes: {}
  webhooks: {}
  window: {ends: 0, used: 0}

http:
  files: false
  auth:
    scheme: bearer
    tokens: "{{ state.access_tokens | items | selectattr('1', 'gt', now) | map('first') | list }}"
    open: ["/oauth/{endpoint}"]
    reply: {status: 401, json: {error: invalid_token}}
  rules:
    # The user agrees at once.
    - when:
        request: GET /oauth/authorize
        query: {response_type: code, redirect_uri: {$present: true}}
        if: request.query.client_id == state.client.id
      let:
        back: "{{ request.query.redirect_uri }}"
        answer: "{{ request.query | pick('state') | merge({'code': 'code-' ~ count}) }}"
      set: {"codes.{{ answer.code }}": "{{ back }}"}
      reply:
        status: 302
        headers: {Location: "{{ back }}{{ '&' if '?' in back else '?' }}{{ answer | urlencode }}"}

    - when: GET /oauth/authorize
      reply: &invalid {status: 400, json: {error: invalid_request}}

    - {when: POST /oauth/token, handler: authenticate}
    - {when: POST /oauth/revoke, handler: authenticate}

    # A code and a refresh token each work once. A client that acts for itself gets no refresh token.
    - when:
        request: POST /oauth/token
        if: >-
          request.form.grant_type == 'client_credentials'
          or request.form.grant_type == 'refresh_token' and request.form.refresh_token in state.refresh_tokens
          or request.form.grant_type == 'authorization_code' and request.form.code in state.codes
             and state.codes[request.form.code] == request.form.redirect_uri
      let:
        serial: "{{ device.number }}-{{ count }}"
        refresh: "{{ [] if request.form.grant_type == 'client_credentials' else ['refresh-' ~ serial] }}"
      each: "{{ refresh }}"
      delete:
        - refresh_tokens.{{ request.form.get('refresh_token') }}
        - codes.{{ request.form.get('code') }}
      set:
        access_tokens.access-{{ serial }}: "{{ now + state.token_seconds }}"
        refresh_tokens.{{ item }}: true
      reply:
        headers: {Cache-Control: no-store, Pragma: no-cache}
        json: >-
          {{ {'token_type': 'Bearer', 'access_token': 'access-' ~ serial, 'expires_in': state.token_seconds}
             | merge({'refresh_token': refresh[0]} if refresh else {}) }}

    - when:
        request: POST /oauth/token
        if: >-
          not request.form.grant_type
          or request.form.grant_type == 'refresh_token' and not request.form.refresh_token
          or request.form.grant_type == 'authorization_code' and not (request.form.code and request.form.redirect_uri)
      reply: *invalid

    - when: {request: POST /oauth/token, form: {grant_type: {$regex: ^(refresh_token|authorization_code)$}}}
      reply: {status: 400, json: {error: invalid_grant}}

    - when: POST /oauth/token
      reply: {status: 400, json: {error: unsupported_grant_type}}

    - when: {request: POST /oauth/revoke, form: {token: {$present: true}}}
      delete: ["access_tokens.{{ request.form.token }}", "refresh_tokens.{{ request.form.token }}"]

    - {when: POST /oauth/revoke, reply: *invalid}

    - when: {path: "/v1/{*rest}", if: now < state.window.ends and state.window.used >= state.limit.requests}
      reply:
        status: 429
        headers: {Retry-After: "{{ 0 - ((now - state.window.ends) // 1) | int }}"}  # rounded up
        json: {error: rate_limited}

    - when: {request: GET /v1/devices, query: {page: {$regex: '^(?![1-9]\d{0,8}$)'}}}  # not a number from 1
      reply: *invalid

    - when: GET /v1/devices
      let:
        page: "{{ request.query.get('page', 1) | int }}"
        end: "{{ page * state.page_size }}"
      merge: &count
        window: >-
          {{ {'used': state.window.used + 1} if now < state.window.ends
             else {'used': 1, 'ends': now + state.limit.seconds} }}
      reply:
        json:
          items: "{{ state.devices[end - state.page_size:end] }}"
          total: "{{ state.devices | length }}"
          next: "{{ device.url ~ '/v1/devices?page=' ~ (page + 1) if end < state.devices | length else none }}"

    - when: {path: "/v1/devices/{id}", if: not state.devices | find(id=request.params.id)}
      merge: *count
      reply: &not_found {status: 404, json: {error: not_found}}

    - when: GET /v1/devices/{id}
      merge: *count
      reply: &device {json: "{{ state.devices | find(id=request.params.id) }}"}

    - when: {request: "PATCH /v1/devices/{id}", json: {}}
      merge: {<<: *count, "devices[id={{ request.params.id }}]": "{{ request.json }}"}
      ignore: [id]
      reply: *device

    - when: {request: POST /v1/webhooks, json: {url: {$regex: "^https?://"}}}
      let:
        hook:
          id: hook-{{ count }}
          url: "{{ request.json.url }}"
          secret: "{{ request.json.get('secret', 'secret-' ~ count) }}"
      merge: {<<: *count, "webhooks.{{ hook.id }}": "{{ hook }}"}
      subscribe: {to: "{{ hook.url }}", id: "{{ hook.id }}", connection: {secret: "{{ hook.secret }}"}}
      reply: {status: 201, json: "{{ hook }}"}

    - when: GET /v1/webhooks
      merge: *count
      reply: {json: {items: "{{ state.webhooks.values() | map('omit', 'secret') | list }}"}}

    - when: DELETE /v1/webhooks/{id}
      let: {exists: "{{ request.params.id in state.webhooks }}"}
      merge: *count
      delete: webhooks.{{ request.params.id }}
      unsubscribe: "{{ request.params.id }}"
      reply: [{if: exists, status: 204}, {if: not exists, <<: *not_found}]

    - {when: POST /v1/webhooks, reply: *invalid}
    - {when: "PATCH /v1/devices/{id}", reply: *invalid}

  fallback: *not_found

on_change:
  of: devices.*
  push:
    json:
      event: "device.{{ 'added' if change.was is none else 'removed' if change.value is none else 'changed' }}"
      time: "{{ now | date }}"
      device: "{{ change.value or change.was }}"
    sign: {header: X-Signature, prefix: sha256=, secret: "{{ connection.secret }}"}
