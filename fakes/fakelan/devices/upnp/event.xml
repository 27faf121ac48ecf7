<?xml version="1.0" encoding="utf-8"?>
<e:propertyset xmlns:e="urn:schemas-upnp-org:event-1-0">
{%- if service == 'ConnectionManager' %}
  {%- for name, value in values | items %}
  <e:property><{{ name }}>{{ value }}</{{ name }}></e:property>
  {%- endfor %}
{%- else %}
  {%- set is_sound = service == 'RenderingControl' %}
  {%- set document -%}
    <Event xmlns="urn:schemas-upnp-org:metadata-1-0/{{ 'RCS' if is_sound else 'AVT' }}/"><InstanceID val="0">
    {%- for name, value in values | items -%}
      <{{ name }}{% if name in ['Volume', 'Mute'] %} channel="Master"{% endif %} val="{{ value }}"/>
    {%- endfor -%}
    </InstanceID></Event>
  {%- endset %}
  {#- LastChange holds a whole document as text. Formatting makes it a plain string, which is escaped again. #}
  <e:property><LastChange>{{ '%s' | format(document) }}</LastChange></e:property>
{%- endif %}
</e:propertyset>
