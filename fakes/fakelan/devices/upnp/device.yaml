format: 1
description: A UPnP media renderer, with SSDP, SOAP and events
origin: {written: "from UPnP's MediaRenderer:1 services, as async-upnp-client uses them"}
ports: {http: 49152}

state:
  description: {file: device.xml}
  first_volume: {file: action_GetVolume.xml}  # a file, so that a real device's answer can replace it
  # What each service's actions take.
  AVTransport_description: {file: AVTransport_1.xml}
  RenderingControl_description: {file: RenderingControl_1.xml}
  ConnectionManager_description: {file: ConnectionManager_1.xml}
  # Each service's variables. A change is sent to the service's subscribers.
  RenderingControl:
    Volume: "{{ (state.first_volume | xml).CurrentVolume | int }}"
    Mute: 0
    PresetNameList: FactoryDefaults
  AVTransport:
    TransportState: NO_MEDIA_PRESENT
    TransportStatus: OK
    CurrentTransportActions: ""
    CurrentPlayMode: NORMAL
    AVTransportURI: ""
    AVTransportURIMetaData: ""
    NextAVTransportURI: ""
    NextAVTransportURIMetaData: ""
    CurrentTrackURI: ""
    CurrentTrackMetaData: ""
    CurrentTrackDuration: 0:03:00
  ConnectionManager:
    SourceProtocolInfo: ""
    SinkProtocolInfo: http-get:*:audio/mpeg:*,http-get:*:audio/flac:*,http-get:*:video/mp4:*
    CurrentConnectionIDs: "0"
  position: 0:00:00  # UPnP sends no event for it
  subscriptions: {}
  expiry: {}  # of each subscription, in seconds since the device started

fleet:  # another UDN and another name
  description: >-
    {% set own = state.description | xml %}{{ state.description
      | replace(own.UDN, own.UDN[:-12] ~ device.mac | replace(':', ''))
      | replace('</friendlyName>', ' ' ~ device.number ~ '</friendlyName>') }}

ssdp:
  udn: "{{ (state.description | xml).UDN }}"
  location: /device.xml
  types:
    - urn:schemas-upnp-org:device:MediaRenderer:1
    - urn:schemas-upnp-org:service:AVTransport:1
    - urn:schemas-upnp-org:service:RenderingControl:1
    - urn:schemas-upnp-org:service:ConnectionManager:1

# In YAML, &name marks a value and *name repeats it. "<<: *name" repeats a mapping's keys.
http:
  files: false
  rules:
    - when: GET /device.xml
      reply: {text: "{{ state.description | safe }}", headers: {Content-Type: text/xml; charset=utf-8}}

    - when: GET /{service}_1.xml
      reply: {file: "{{ request.params.service }}_1.xml"}

    # A service's actions share one URL, and the SOAPAction header tells them apart.
    # Each rule names its `out` arguments, and response.xml wraps them.

    - when:
        method: POST
        path: &control {$regex: '^/upnp/control/(?P<service>AVTransport|RenderingControl|ConnectionManager)1$'}
        headers: &action {SOAPAction: {$regex: '#(?P<action>\w+)"'}}
      handler: check

    - when: {method: POST, path: *control, headers: *action, connection: {error.0: 402}}
      reply: {status: 500, file: action_GetVolumeError.xml}

    - when: {method: POST, path: *control, headers: *action, if: connection.error}
      reply:
        status: 500
        file: fault.xml  # which holds the error 401, Invalid Action
        replace: {"401": "{{ connection.error[0] }}", Invalid Action: "{{ connection.error[1] }}"}

    # Volume, mute and presets.

    - when:
        request: POST /upnp/control/RenderingControl1
        headers: {SOAPAction: {$regex: '#GetVolume"'}}
      let: {out: {CurrentVolume: "{{ state.RenderingControl.Volume }}"}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/RenderingControl1
        headers: {SOAPAction: {$regex: '#SetVolume"'}}
      set: {RenderingControl.Volume: "{{ request.xml.DesiredVolume | int }}"}
      reply: {file: action_SetVolume.xml}

    - when:
        request: POST /upnp/control/RenderingControl1
        headers: {SOAPAction: {$regex: '#GetMute"'}}
      let: {out: {CurrentMute: "{{ state.RenderingControl.Mute }}"}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/RenderingControl1
        headers: {SOAPAction: {$regex: '#SetMute"'}}
      let: {out: {}}
      set: {RenderingControl.Mute: "{{ 1 if request.xml.DesiredMute | lower in ['1', 'true', 'yes'] else 0 }}"}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/RenderingControl1
        headers: {SOAPAction: {$regex: '#ListPresets"'}}
      let: {out: {CurrentPresetNameList: "{{ state.RenderingControl.PresetNameList }}"}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/RenderingControl1
        headers: {SOAPAction: {$regex: '#SelectPreset"'}}
      let: {out: {}}
      merge: {RenderingControl: {Volume: "{{ (state.first_volume | xml).CurrentVolume | int }}", Mute: 0}}
      reply: {template: response.xml}

    # Choosing the media and playing it.

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#SetAVTransportURI"'}}
      let: {out: {}}
      merge:
        AVTransport:
          AVTransportURI: "{{ request.xml.CurrentURI }}"
          AVTransportURIMetaData: "{{ request.xml.CurrentURIMetaData }}"
          CurrentTrackURI: "{{ request.xml.CurrentURI }}"
          CurrentTrackMetaData: "{{ request.xml.CurrentURIMetaData }}"
          TransportState: STOPPED
          CurrentTransportActions: Play,Seek
      set: {position: 0:00:00}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#SetNextAVTransportURI"'}}
      let: {out: {}}
      merge:
        AVTransport:
          NextAVTransportURI: "{{ request.xml.NextURI }}"
          NextAVTransportURIMetaData: "{{ request.xml.NextURIMetaData }}"
      reply: {template: response.xml}

    # UPnP lets a renderer refuse this, but Home Assistant could then never play: it always stops first.
    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#Stop"'}}
        state: {AVTransport.TransportState: NO_MEDIA_PRESENT}
      let: {out: {}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#(Play|Pause|Seek|Next|Previous)"'}}
        if: >-
          state.AVTransport.TransportState == 'NO_MEDIA_PRESENT'
          or state.AVTransport.TransportState == 'STOPPED' and '#Pause' in request.headers.soapaction
      reply:
        status: 500
        file: fault.xml
        replace: {"401": "701", Invalid Action: Transition not available}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#Play"'}}
      let: {out: {}}
      merge: {AVTransport: {TransportState: PLAYING, CurrentTransportActions: "Pause,Stop,Seek"}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#Pause"'}}
      let: {out: {}}
      merge: {AVTransport: {TransportState: PAUSED_PLAYBACK, CurrentTransportActions: "Play,Stop,Seek"}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#Stop"'}}
      let: {out: {}}
      merge: {AVTransport: {TransportState: STOPPED, CurrentTransportActions: "Play,Seek"}}
      set: {position: 0:00:00}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#Seek"'}}
        xml: {Target: {$regex: '^\+?\d+:[0-5]?\d:[0-5]?\d(\.[\d/]+)?$'}}
      let: {out: {}}
      set: {position: "{{ request.xml.Target }}"}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#(Seek|Next|Previous)"'}}  # there is one track
      reply:
        status: 500
        file: fault.xml
        replace: {"401": "711", Invalid Action: Illegal seek target}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#SetPlayMode"'}}
      let: {out: {}}
      set: {AVTransport.CurrentPlayMode: "{{ request.xml.NewPlayMode }}"}
      reply: {template: response.xml}

    # What is playing.

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#GetTransportInfo"'}}
      let:
        out:
          CurrentTransportState: "{{ state.AVTransport.TransportState }}"
          CurrentTransportStatus: "{{ state.AVTransport.TransportStatus }}"
          CurrentSpeed: 1
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#GetPositionInfo"'}}
      let:
        out:
          Track: "{{ 1 if state.AVTransport.AVTransportURI else 0 }}"
          TrackDuration: "{{ state.AVTransport.CurrentTrackDuration }}"
          TrackMetaData: "{{ state.AVTransport.CurrentTrackMetaData }}"
          TrackURI: "{{ state.AVTransport.CurrentTrackURI }}"
          RelTime: "{{ state.position }}"
          AbsTime: "{{ state.position }}"
          RelCount: 2147483647  # "not implemented"
          AbsCount: 2147483647
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#GetMediaInfo"'}}
      let:
        out:
          NrTracks: "{{ 1 if state.AVTransport.AVTransportURI else 0 }}"
          MediaDuration: "{{ state.AVTransport.CurrentTrackDuration }}"
          CurrentURI: "{{ state.AVTransport.AVTransportURI }}"
          CurrentURIMetaData: "{{ state.AVTransport.AVTransportURIMetaData }}"
          NextURI: "{{ state.AVTransport.NextAVTransportURI }}"
          NextURIMetaData: "{{ state.AVTransport.NextAVTransportURIMetaData }}"
          PlayMedium: NETWORK
          RecordMedium: NOT_IMPLEMENTED
          WriteStatus: NOT_IMPLEMENTED
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#GetTransportSettings"'}}
      let: {out: {PlayMode: "{{ state.AVTransport.CurrentPlayMode }}", RecQualityMode: NOT_IMPLEMENTED}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#GetDeviceCapabilities"'}}
      let: {out: {PlayMedia: NETWORK, RecMedia: NOT_IMPLEMENTED, RecQualityModes: NOT_IMPLEMENTED}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/AVTransport1
        headers: {SOAPAction: {$regex: '#GetCurrentTransportActions"'}}
      let: {out: {Actions: "{{ state.AVTransport.CurrentTransportActions }}"}}
      reply: {template: response.xml}

    # What it can play.

    - when:
        request: POST /upnp/control/ConnectionManager1
        headers: {SOAPAction: {$regex: '#GetProtocolInfo"'}}
      let:
        out:
          Source: "{{ state.ConnectionManager.SourceProtocolInfo }}"
          Sink: "{{ state.ConnectionManager.SinkProtocolInfo }}"
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/ConnectionManager1
        headers: {SOAPAction: {$regex: '#GetCurrentConnectionIDs"'}}
      let: {out: {ConnectionIDs: "{{ state.ConnectionManager.CurrentConnectionIDs }}"}}
      reply: {template: response.xml}

    - when:
        request: POST /upnp/control/ConnectionManager1
        headers: {SOAPAction: {$regex: '#GetCurrentConnectionInfo"'}}
      let:
        out:
          RcsID: 0
          AVTransportID: 0
          ProtocolInfo: ""
          PeerConnectionManager: ""
          PeerConnectionID: -1
          Direction: Input
          Status: OK
      reply: {template: response.xml}

    # Events. Each service is a channel, and event.xml reads `service` and `values`.

    # A new subscriber gets all the service's values at once.
    - when:
        method: SUBSCRIBE
        path: &events {$regex: '^/upnp/event/(?P<service>AVTransport|RenderingControl|ConnectionManager)1$'}
        headers:
          NT: upnp:event
          CALLBACK: {$regex: '<(?P<url>http://[^>]+)>'}
          SID: {$present: false}
      let:
        sid: "uuid:{{ '%08d' | format(count) }}-0000-4000-8000-{{ device.mac | replace(':', '') }}"
        service: "{{ request.params.service }}"
        values: "{{ state[service] }}"
      set: {"subscriptions.{{ sid }}": "{{ request.params.url }}", "expiry.{{ sid }}": &end "{{ device.uptime + 1800 }}"}
      subscribe:
        to: "{{ request.params.url }}"
        id: "{{ sid }}"
        channel: "{{ service }}"
        connection: {sid: "{{ sid }}"}
        push: &notify
          if: device.uptime < state.expiry[connection.sid]
          method: NOTIFY
          headers:
            NT: upnp:event
            NTS: upnp:propchange
            SID: "{{ connection.sid }}"
            SEQ: "{{ peer.pushes }}"
          template: event.xml
      reply: {headers: {SID: "{{ sid }}", TIMEOUT: Second-1800}}

    # A renewal.
    - when:
        method: SUBSCRIBE
        path: *events
        if: request.headers.sid in state.subscriptions and device.uptime < state.expiry[request.headers.sid]
      set: {"expiry.{{ request.headers.sid }}": *end}
      reply: {headers: {SID: "{{ request.headers.sid }}", TIMEOUT: Second-1800}}

    - when: {method: UNSUBSCRIBE, path: *events, if: request.headers.sid in state.subscriptions}
      delete: ["subscriptions.{{ request.headers.sid }}", "expiry.{{ request.headers.sid }}"]
      unsubscribe: "{{ request.headers.sid }}"

    # A subscription that has expired, or that a reboot made the device forget.
    - when: {method: {$regex: SUBSCRIBE$}, path: *events, headers: {SID: {$present: true}}}
      reply: {status: 412}

  fallback:
    - {if: request.method == 'POST', status: 500, file: fault.xml}
    - {if: "'SUBSCRIBE' in request.method", status: 412}

# A change goes to the channel named like its part of the state. Only services have subscribers.
on_change:
  of: "*"
  let: {service: "{{ change.key }}", values: "{{ change.delta }}"}
  push: {to: "{{ service }}", <<: *notify}
