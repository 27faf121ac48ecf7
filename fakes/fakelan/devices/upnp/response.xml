<?xml version="1.0" encoding="utf-8"?>
<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" s:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/">
  <s:Body>
    {%- set service, action = request.headers.soapaction | trim('"') | split('#') %}
    <u:{{ action }}Response xmlns:u="{{ service }}">
      {%- for name, value in out | items %}
      <{{ name }}>{{ value }}</{{ name }}>
      {%- endfor %}
    </u:{{ action }}Response>
  </s:Body>
</s:Envelope>
