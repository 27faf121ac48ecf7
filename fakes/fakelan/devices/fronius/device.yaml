format: 1
description: A Fronius solar inverter, with a meter, a battery and a water heater
origin: {written: "from version 1 of the Solar API, as pyfronius reads it"}
ports: {http: 80}

state:
  power_flow: {file: GetPowerFlowRealtimeData.json}
  inverter: {file: GetInverterRealtimeData.Device.1.CommonInverterData.json}
  inverter_phases: {file: GetInverterRealtimeData.Device.1.3PInverterData.json}
  inverters: {file: GetInverterRealtimeData.System.json}
  inverter_info: {file: GetInverterInfo.json}
  meter: {file: GetMeterRealtimeData.Device.0.json}
  meters: {file: GetMeterRealtimeData.System.json}
  battery: {file: GetStorageRealtimeData.Device.0.json}
  batteries: {file: GetStorageRealtimeData.System.json}
  heaters: {file: GetOhmPilotRealtimeData.System.json}
  logger: {file: GetLoggerInfo.json}

fleet:  # the API gives no MAC address, so clients go by these
  logger.Body.LoggerInfo.UniqueID: "240.{{ 900000 + device.number }}"
  inverter_info.Body.Data.1.UniqueID: "9{{ 10000 + device.number }}-1"
  inverter_info.Body.Data.1.CustomName: Inverter {{ device.number }}

http:
  files: false
  rules:
    - when: GET /solar_api/GetAPIVersion.cgi
      reply: {file: GetAPIVersion.json}

    - when: GET /solar_api/v1/GetActiveDeviceInfo.cgi?DeviceClass=System
      reply: {file: GetActiveDeviceInfo.System.json}

    - when: GET /solar_api/v1/GetLoggerInfo.cgi
      reply: {json: "{{ state.logger }}"}

    - when: GET /solar_api/v1/GetLoggerLEDInfo.cgi
      reply: {file: GetLoggerLEDInfo.json}

    - when: GET /solar_api/v1/GetPowerFlowRealtimeData.fcgi
      reply: {json: "{{ state.power_flow }}"}

    - when: GET /solar_api/v1/GetInverterInfo.cgi
      reply: {json: "{{ state.inverter_info }}"}

    - when: GET /solar_api/v1/GetInverterRealtimeData.cgi?Scope=System
      reply: {json: "{{ state.inverters }}"}

    - when: GET /solar_api/v1/GetInverterRealtimeData.cgi?Scope=Device&DeviceId=1&DataCollection=CommonInverterData
      reply: {json: "{{ state.inverter }}"}

    - when: GET /solar_api/v1/GetInverterRealtimeData.cgi?Scope=Device&DeviceId=1&DataCollection=CumulationInverterData
      reply:
        json: "{{ state.inverter }}"
        set:
          Head.RequestArguments: "{{ request.query }}"
          Body.Data: >-
            {{ state.inverter.Body.Data | pick('PAC', 'DAY_ENERGY', 'YEAR_ENERGY', 'TOTAL_ENERGY', 'DeviceStatus') }}

    - when: GET /solar_api/v1/GetInverterRealtimeData.cgi?Scope=Device&DeviceId=1&DataCollection=3PInverterData
      reply: {json: "{{ state.inverter_phases }}"}

    - when: GET /solar_api/v1/GetMeterRealtimeData.cgi?Scope=System
      reply: {json: "{{ state.meters }}"}

    - when: GET /solar_api/v1/GetMeterRealtimeData.cgi?Scope=Device&DeviceId=0
      reply: {json: "{{ state.meter }}"}

    - when: GET /solar_api/v1/GetStorageRealtimeData.cgi?Scope=System
      reply: {json: "{{ state.batteries }}"}

    - when: GET /solar_api/v1/GetStorageRealtimeData.cgi?Scope=Device&DeviceId=0
      reply: {json: "{{ state.battery }}"}

    - when: GET /solar_api/v1/GetOhmPilotRealtimeData.cgi?Scope=System
      reply: {json: "{{ state.heaters }}"}

    # Another id is answered from a file named like those above, if the fixtures have one...
    - when: &one_device
        request: GET /solar_api/v1/Get{kind}RealtimeData.cgi
        query: {Scope: Device, DeviceId: {$regex: '^\d+$'}}
      let: {collection: "{{ '.' ~ request.query.DataCollection if 'DataCollection' in request.query else '' }}"}
      reply: {file: "Get{{ request.params.kind }}RealtimeData.Device.{{ request.query.DeviceId }}{{ collection }}.json"}

    # ...or else with an error, which this API sends with status 200.
    - when: *one_device
      reply:
        json:
          Head:
            RequestArguments: "{{ request.query }}"
            Status: {Code: 12, Reason: Device not available, UserMessage: ""}
            Timestamp: "{{ now | date('%Y-%m-%dT%H:%M:%S+00:00') }}"
          Body: {Data: {}}

  # Clients know an unsupported call by a body that is neither empty nor JSON.
  fallback: {status: 404, file: error.html}
