# docker compose up                 serves the devices, and prints the dashboard's address
# docker compose run --rm tests     runs the Node example against them; set FAKELAN_CONTROL_TOKEN first
# docker compose --profile mosquitto up     adds Mosquitto; set FAKELAN_JOIN_BROKER for the devices to join it
#
# The settings are in docs/any-language.md.
services:
  fakelan:
    build: .
    # Ports count up from 8100 in the order of the devices.
    command: >-
      serve ${FAKELAN_DEVICES:-wled elgato shelly wiz recorded/nginx} --watch
      --host 0.0.0.0 --advertise ${FAKELAN_SUBNET:-172.29.77}.10 --allow ${FAKELAN_SUBNET:-172.29.77}.0/24
      --port 8100 --mdns-port 8053 --mqtt-port 8183 --control-host 0.0.0.0 --control-port 8099
    environment:
      # No default, since a known token would let any web page steer the devices. If empty, one is made up.
      FAKELAN_CONTROL_TOKEN: ${FAKELAN_CONTROL_TOKEN:-}
      # With the profile mosquitto: mqtt://172.29.77.11. If empty, devices join fakelan's own broker.
      FAKELAN_JOIN_BROKER: ${FAKELAN_JOIN_BROKER:-}
    volumes:
      - ${FAKELAN_FIXTURES:-./test/fixtures}:/app/test/fixtures:ro
    ports:
      - 127.0.0.1:8099:8099
      - 127.0.0.1:8053:8053/udp
      - 127.0.0.1:8183:8183
      - 127.0.0.1:8100-8109:8100-8109
      - 127.0.0.1:8100-8109:8100-8109/udp
    networks:
      lan:
        ipv4_address: ${FAKELAN_SUBNET:-172.29.77}.10
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:8099/api/health")
      interval: 2s
      timeout: 5s
      retries: 15
    cap_drop: [ALL]

  mosquitto:
    profiles: [mosquitto]
    image: eclipse-mosquitto:2
    command: mosquitto -c /mosquitto-no-auth.conf
    ports:
      - 127.0.0.1:1883:1883
    networks:
      lan:
        ipv4_address: ${FAKELAN_SUBNET:-172.29.77}.11

  tests:
    profiles: [test]
    build: examples/node
    command: node --test
    environment:
      FAKELAN_WLED_HOST: ${FAKELAN_SUBNET:-172.29.77}.10
      FAKELAN_WLED_MDNS_PORT: "8053"
      FAKELAN_CONTROL_URL: http://${FAKELAN_SUBNET:-172.29.77}.10:8099
      FAKELAN_CONTROL_TOKEN: ${FAKELAN_CONTROL_TOKEN:-}
    networks: [lan]
    depends_on:
      fakelan:
        condition: service_healthy

networks:
  lan:
    ipam:
      config:
        - subnet: ${FAKELAN_SUBNET:-172.29.77}.0/24
          # Other containers get addresses from here, so that none takes fakelan's.
          ip_range: ${FAKELAN_SUBNET:-172.29.77}.128/25
