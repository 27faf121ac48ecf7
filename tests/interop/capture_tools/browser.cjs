// Usage: browser.cjs CHROMIUM URL FOLDER. Visits a page twice, and saves it with each of the browser's HAR writers.
const fs = require("node:fs");
const { chromium } = require("playwright-core");

const [executablePath, url, folder] = process.argv.slice(2);

async function visit(page) {
  for (let round = 0; round < 2; round++) {
    await page.goto(url);
    await page.evaluate(() => window.finished);
  }
}

async function playwright(browser, name, options) {
  const context = await browser.newContext({ recordHar: { path: `${folder}/${name}`, ...options } });
  await visit(await context.newPage());
  await context.close();
}

// The Network panel's "Export HAR", called in the real DevTools page.
async function devtools(context, port) {
  const page = await context.newPage();
  await page.goto(`${url}/blank`);
  await page.evaluate(() => fetch("/cached").then((reply) => reply.text()));
  const { targetInfo } = await (await context.newCDPSession(page)).send("Target.getTargetInfo");
  const tools = await context.newPage();
  const address = `127.0.0.1:${port}`;
  await tools.goto(`http://${address}/devtools/inspector.html?ws=${address}/devtools/page/${targetInfo.targetId}&panel=network`);
  await tools.waitForSelector(".network-log-grid, .network-status-pane", { state: "attached" });
  await page.bringToFront();
  await page.goto(url);
  await page.evaluate(() => window.finished);
  const text = await tools.evaluate(async () => {
    const [har, logs, common] = await Promise.all(
      ["./models/har/har.js", "./models/logs/logs.js", "./core/common/common.js"].map((name) => import(name)),
    );
    const log = logs.NetworkLog.NetworkLog.instance();
    while (!log.requests().some((each) => each.url().endsWith("/last") && each.finished)) {
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
    const stream = new common.StringOutputStream.StringOutputStream();
    await har.Writer.Writer.write(stream, log.requests(), { sanitize: true }, new common.Progress.Progress());
    return stream.data();
  });
  fs.writeFileSync(`${folder}/devtools.har`, text);
}

(async () => {
  const args = ["--remote-debugging-port=0", "--remote-allow-origins=*"];
  const context = await chromium.launchPersistentContext(`${folder}/profile`, { executablePath, args });
  try {
    await playwright(context.browser(), "full.har", {});
    await playwright(context.browser(), "minimal.har", { mode: "minimal" });
    await playwright(context.browser(), "attached/attached.har", { content: "attach" });
    await playwright(context.browser(), "archive.zip", {});
    await playwright(context.browser(), "omitted.har", { content: "omit" });
    await devtools(context, fs.readFileSync(`${folder}/profile/DevToolsActivePort`, "utf8").split("\n")[0]);
  } finally {
    await context.close();
  }
})();
