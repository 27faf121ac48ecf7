// The code under test: finds a WLED light and polls it. It knows nothing of fakelan.
import { setTimeout as sleep } from "node:timers/promises";
import { Bonjour } from "bonjour-service";

const TIMEOUT_MS = 5000;

/** The light with this MAC address. `mdns` are options for bonjour-service. */
export async function discover(mac, mdns = {}) {
  const bonjour = new Bonjour(mdns);
  const service = await new Promise((resolve) => {
    setTimeout(resolve, TIMEOUT_MS).unref();
    bonjour.find({ type: "wled" }, (found) => found.txt.mac === mac && resolve(found));
  });
  bonjour.destroy();
  if (!service) throw new Error(`no light with the address ${mac} answered`);
  return new Light(`http://${service.addresses[0]}:${service.port}`);
}

export class Light {
  constructor(url) {
    this.url = url;
  }

  /** Yields a reading every `intervalMs`. A light that fails is unavailable until it answers again. */
  async *poll(intervalMs) {
    for (;;) {
      yield await this.#state().then(
        ({ on, bri }) => ({ available: true, on, brightness: bri }),
        () => ({ available: false }),
      );
      await sleep(intervalMs);
    }
  }

  async turnOff() {
    await this.#state({ method: "POST", body: JSON.stringify({ on: false }) });
  }

  async #state(request = {}) {
    const response = await fetch(`${this.url}/json/state`, {
      ...request,
      headers: { "Content-Type": "application/json" },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(`the light answered ${response.status}`);
    return response.json();
  }
}
