format: 1
description: A Fronius solar inverter, with a meter, a battery and a water heater
origin: {written: "from version 1 of the Solar API, as pyfronius reads it, and from the SunSpec models"}
ports: {http: 80, modbus: 502}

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
  # What Modbus clients may write, under SunSpec's names.
  controls:
    {Conn: 1, Conn_WinTms: 0, Conn_RvrtTms: 0,
     WMaxLim_Ena: 0, WMaxLimPct: 100, WMaxLimPct_WinTms: 0, WMaxLimPct_RvrtTms: 0, WMaxLimPct_RmpTms: 0,
     OutPFSet_Ena: 0, OutPFSet: 1, OutPFSet_WinTms: 0, OutPFSet_RvrtTms: 0, OutPFSet_RmpTms: 0}
  storage: {StorCtl_Mod: 0, MinRsvPct: 5, OutWRte: 100, InWRte: 100, InOutWRte_RvrtTms: 0, ChaGriSet: 0}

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

# SunSpec as a Datamanager serves it, with its "float" setting. A manual's register 40001 is address 40000.
# Points that the Solar API has no value for are null, which reads as "not implemented".
modbus:
  rules:  # it has only the functions 3, 6 and 16
    - {when: mask_write_register, reply: {exception: illegal_function}}
    - {when: read_write_multiple_registers, reply: {exception: illegal_function}}
  units:
  - unit: 1
    holding_registers:
      - &sunspec {address: 40000, value: SunS, type: string, count: 2}

      - &common {value: [1, 65], count: 2}  # each model starts with its id and its length
      - &maker {name: Mn, value: Fronius, type: string, count: 16}
      - {name: Md, value: Symo Hybrid 5.0-3-S, type: string, count: 16}
      - {name: Opt, state: logger.Body.LoggerInfo.SWVersion, type: string, count: 8, <<: &shown {read_only: true, optional: true}}
      - {name: Vr, value: 1.28.1, type: string, count: 8}
      - {name: SN, state: inverter_info.Body.Data.1.UniqueID, type: string, count: 16, <<: *shown}
      - {name: DA, value: 1}

      - {value: [113, 60], count: 2}  # three-phase inverter
      - {name: A, state: inverter.Body.Data.IAC.Value, <<: &reading {type: float32, read_only: true, optional: true}}
      - {name: AphA, state: inverter_phases.Body.Data.IAC_L1.Value, <<: *reading}
      - {name: AphB, state: inverter_phases.Body.Data.IAC_L2.Value, <<: *reading}
      - {name: AphC, state: inverter_phases.Body.Data.IAC_L3.Value, <<: *reading}
      - {value: null, type: float32, count: 3}
      - {name: PhVphA, state: inverter_phases.Body.Data.UAC_L1.Value, <<: *reading}
      - {name: PhVphB, state: inverter_phases.Body.Data.UAC_L2.Value, <<: *reading}
      - {name: PhVphC, state: inverter_phases.Body.Data.UAC_L3.Value, <<: *reading}
      - {name: W, state: inverter.Body.Data.PAC.Value, <<: *reading}
      - {name: Hz, state: inverter.Body.Data.FAC.Value, <<: *reading}
      - {value: null, type: float32, count: 3}
      - {name: WH, state: inverter.Body.Data.TOTAL_ENERGY.Value, <<: *reading}
      - {name: DCA, state: inverter.Body.Data.IDC.Value, <<: *reading}
      - {name: DCV, state: inverter.Body.Data.UDC.Value, <<: *reading}
      - {name: DCW, state: power_flow.Body.Data.Site.P_PV, <<: *reading}
      - {value: null, type: float32, count: 4}
      - name: St  # the Solar API's running, standby, fault and asleep; its other codes are steps of starting
        value: &operating "{{ {7: 4, 8: 8, 10: 7, 13: 2}.get(state.inverter.Body.Data.DeviceStatus.StatusCode, 3) }}"
      - {name: StVnd, value: *operating}
      - {value: 0, type: uint32, count: 6}  # no events

      - {value: [120, 26], count: 2}  # nameplate
      - {name: DERTyp, value: 82}
      - {name: WRtg, value: 5000}
      - {value: 0}
      - {name: VARtg, value: 5000}
      - {value: [0, 2630, 2630, -2630, -2630, 0], type: int16, count: 6}
      - {name: ARtg, value: 8.3, scale: 0.1}
      - {value: [-1, -85, 85, -85, 85, -2], type: int16, count: 6}
      - {name: WHRtg, state: battery.Body.Data.Controller.Capacity_Maximum, scale: 10, <<: *shown}
      - {value: [1, 0xFFFF, 0x8000, 5000, 0, 5000, 0, 0x8000], count: 8}

      - {value: [121, 30], count: 2}  # basic settings
      - {name: WMax, value: 5000}
      - {name: VRef, value: 230}
      - {name: VRefOfs, value: 0}
      - {value: null, count: 3}
      - {value: null, type: int16, count: 4}
      - {value: null}
      - {value: null, type: int16, count: 4}
      - {value: null, count: 5}
      - {value: 0, count: 3}
      - {value: null, type: int16, count: 7}

      - {value: [122, 44], count: 2}  # status
      - {name: PVConn, value: &connected "{{ 7 if state.controls.Conn else 2 }}"}
      - {name: StorConn, value: *connected}
      - {name: ECPConn, value: "{{ state.controls.Conn }}"}
      - {name: ActWh, value: "{{ state.inverter.Body.Data.get('TOTAL_ENERGY', {}).get('Value') or 0 }}", type: uint64}
      - {value: 0, type: uint64, count: 5}
      - {value: [0x8000, 0x8000, 0xFFFF, 0x8000, 0xFFFF, 0xFFFF], count: 6}
      - {name: StActCtl, value: "{{ state.controls.WMaxLim_Ena + 4 * state.controls.OutPFSet_Ena }}", type: uint32}
      - {name: TmSrc, value: RTC, type: string, count: 4}
      - {name: Tms, value: "{{ [now - 946684800, 0] | max }}", type: uint32}  # since the year 2000
      - {value: [0xFFFF, 0xFFFF, 0x8000], count: 3}

      - {value: [123, 24], count: 2}  # immediate controls
      - {name: Conn_WinTms, state: controls.Conn_WinTms, max: 300}
      - {name: Conn_RvrtTms, state: controls.Conn_RvrtTms, max: 28800}
      - {name: Conn, state: controls.Conn, max: 1}
      - {name: WMaxLimPct, state: controls.WMaxLimPct, scale: 0.01, max: 100}
      - {name: WMaxLimPct_WinTms, state: controls.WMaxLimPct_WinTms, max: 300}
      - {name: WMaxLimPct_RvrtTms, state: controls.WMaxLimPct_RvrtTms, max: 28800}
      - {name: WMaxLimPct_RmpTms, state: controls.WMaxLimPct_RmpTms}
      - {name: WMaxLim_Ena, state: controls.WMaxLim_Ena, max: 1}
      - {name: OutPFSet, state: controls.OutPFSet, type: int16, scale: 0.001, min: -1, max: 1}
      - {name: OutPFSet_WinTms, state: controls.OutPFSet_WinTms, max: 300}
      - {name: OutPFSet_RvrtTms, state: controls.OutPFSet_RvrtTms, max: 28800}
      - {name: OutPFSet_RmpTms, state: controls.OutPFSet_RmpTms}
      - {name: OutPFSet_Ena, state: controls.OutPFSet_Ena, max: 1}
      - {value: null, type: int16, count: 3}
      - {value: null, count: 4}
      - {value: [0, -2, -3, null], type: int16, count: 4}

      - {value: [160, 48], count: 2}  # the inputs: the panels are on the first of two
      - {value: [-2, -1, 0, 0, 0, 0, 2, -1, 1], type: int16, count: 9}
      - {value: String 1, type: string, count: 8}
      - {name: 1_DCA, state: inverter.Body.Data.IDC.Value, scale: 0.01, <<: *shown}
      - {name: 1_DCV, state: inverter.Body.Data.UDC.Value, scale: 0.1, <<: *shown}
      - {name: 1_DCW, state: power_flow.Body.Data.Site.P_PV, <<: *shown}
      - {name: 1_DCWH, value: "{{ state.inverter.Body.Data.get('TOTAL_ENERGY', {}).get('Value') or 0 }}", type: uint32}
      - {value: [0xFFFF, 0xFFFF, 0x8000, 0xFFFF, 0, 0, 2], count: 7}
      - {value: String 2, type: string, count: 8}
      - {value: [0, 0, 0, 0, 0, 0xFFFF, 0xFFFF, 0x8000, 0xFFFF, 0, 0], count: 11}

      - {value: [124, 24], count: 2}  # storage
      - {name: WChaMax, value: 5000}
      - {value: 100, count: 2}
      - {name: StorCtl_Mod, state: storage.StorCtl_Mod, max: 3}
      - {value: null}
      - {name: MinRsvPct, state: storage.MinRsvPct, scale: 0.01, max: 100}
      - {name: ChaState, state: battery.Body.Data.Controller.StateOfCharge_Relative, scale: 0.01, <<: *shown}
      - {value: null}
      - {name: InBatV, state: battery.Body.Data.Controller.Voltage_DC, scale: 0.1, <<: *shown}
      - name: ChaSt  # holding, discharging or charging
        value: "{{ 6 if not state.power_flow.Body.Data.Site.get('P_Akku') else 3 if state.power_flow.Body.Data.Site.P_Akku > 0 else 4 }}"
      - {name: OutWRte, state: storage.OutWRte, <<: &rate {type: int16, scale: 0.01, min: -100, max: 100}}
      - {name: InWRte, state: storage.InWRte, <<: *rate}
      - {value: null}
      - {name: InOutWRte_RvrtTms, state: storage.InOutWRte_RvrtTms, max: 28800}
      - {value: null}
      - {name: ChaGriSet, state: storage.ChaGriSet, max: 1}
      - {value: [0, 0, null, -2, -2, null, -1, -2], type: int16, count: 8}

      - &end {value: [0xFFFF, 0], count: 2}

  - unit: 240
    holding_registers:
      - *sunspec
      - *common
      - *maker
      - {name: Md, state: meter.Body.Data.Details.Model, type: string, count: 16, <<: *shown}
      - {value: null, type: string, count: 16}
      - {name: SN, state: meter.Body.Data.Details.Serial, type: string, count: 16, <<: *shown}
      - {name: DA, value: 240}

      - {value: [213, 124], count: 2}  # three-phase meter
      - {name: A, state: meter.Body.Data.Current_AC_Sum, <<: *reading}
      - {name: AphA, state: meter.Body.Data.Current_AC_Phase_1, <<: *reading}
      - {name: AphB, state: meter.Body.Data.Current_AC_Phase_2, <<: *reading}
      - {name: AphC, state: meter.Body.Data.Current_AC_Phase_3, <<: *reading}
      - {name: PhV, state: meter.Body.Data.Voltage_AC_Phase_Average, <<: *reading}
      - {name: PhVphA, state: meter.Body.Data.Voltage_AC_Phase_1, <<: *reading}
      - {name: PhVphB, state: meter.Body.Data.Voltage_AC_Phase_2, <<: *reading}
      - {name: PhVphC, state: meter.Body.Data.Voltage_AC_Phase_3, <<: *reading}
      - {value: null, type: float32, count: 4}
      - {name: Hz, state: meter.Body.Data.Frequency_Phase_Average, <<: *reading}
      - {name: W, state: meter.Body.Data.PowerReal_P_Sum, <<: *reading}
      - {name: WphA, state: meter.Body.Data.PowerReal_P_Phase_1, <<: *reading}
      - {name: WphB, state: meter.Body.Data.PowerReal_P_Phase_2, <<: *reading}
      - {name: WphC, state: meter.Body.Data.PowerReal_P_Phase_3, <<: *reading}
      - {value: null, type: float32, count: 12}
      - {name: TotWhExp, state: meter.Body.Data.EnergyReal_WAC_Sum_Produced, <<: *reading}
      - {value: null, type: float32, count: 3}
      - {name: TotWhImp, state: meter.Body.Data.EnergyReal_WAC_Sum_Consumed, <<: *reading}
      - {value: null, type: float32, count: 27}
      - {name: Evt, value: 0, type: uint32}

      - *end
