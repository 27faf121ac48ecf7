SPEAKER = "media_player.kitchen_speaker"


async def test_renderer(home, lan):
    speaker, radio = lan.add("upnp"), lan.add({"http": [{"when": "GET /a.mp3", "reply": {"bytes": "00"}}]})
    await home.start("ssdp")
    assert (await home.accept("dlna_dmr")).unique_id == "uuid:00000000-0000-4000-8000-02fa00000006"
    assert (home.state(SPEAKER), home.state(SPEAKER, "volume_level")) == ("idle", 0.25)

    await home.call("volume_set", SPEAKER, volume_level=0.4)
    assert speaker.state["RenderingControl"]["Volume"] == 40
    await home.call("play_media", SPEAKER, media_content_type="music", media_content_id=f"{radio.url}/a.mp3")
    assert (speaker.state["AVTransport"]["TransportState"], home.state(SPEAKER)) == ("PLAYING", "playing")
    await home.call("select_sound_mode", SPEAKER, sound_mode="FactoryDefaults")
    assert home.state(SPEAKER, "volume_level") == 0.25
    speaker.state["AVTransport"]["TransportState"] = "PAUSED_PLAYBACK"
    assert await home.after(0, SPEAKER) == "paused"

    speaker.offline()
    assert await home.after(15, SPEAKER) == "unavailable"
    speaker.online()
    assert await home.after(15, SPEAKER) == "paused"

    await home.quiet_hour()  # in which the subscriptions would expire, had they not been renewed
    speaker.state["RenderingControl"]["Volume"] = 9
    assert await home.after(0, SPEAKER, "volume_level") == 0.09
