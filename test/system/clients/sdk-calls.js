/**
 * An agent that uses one official SDK, with no thought of a proxy. It is given the SDK, an address and some calls, each
 * a method's name and its arguments. For each it prints `sent`, or the error that the SDK gave.
 */
const SDKS = {
  async stripe(url) {
    const { default: Stripe } = await import('stripe');
    return new Stripe('sk_test_1', { host: 'localhost', port: new URL(url).port });
  },

  async github(baseUrl) {
    const { Octokit } = await import('@octokit/rest');
    return new Octokit({ auth: 'ghp_1', baseUrl });
  },

  async slack(url) {
    const { WebClient } = await import('@slack/web-api');
    return new WebClient('xoxb-1', { slackApiUrl: `${url}/api/`, logLevel: 'error' });
  },

  async twilio(baseUrl) {
    const { default: twilio } = await import('twilio');
    const client = twilio('AC1', 'token');
    for (const domain of [client.api, client.verify]) domain.baseUrl = baseUrl;
    return Object.assign(client, {
      service: client.verify.v2.services('VA1'),
      number: client.incomingPhoneNumbers('PN1'),
    });
  },

  async resend(baseUrl) {
    const { Resend } = await import('resend');
    return new Resend('re_1', { baseUrl });
  },

  async mcp(url) {
    const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
    const { StreamableHTTPClientTransport } = await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
    const client = new Client({ name: 'agent', version: '1.0.0' });
    await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
    return client;
  },
};

const [sdk, url, calls] = process.argv.slice(2);
const client = await SDKS[sdk](url);
const outcomes = [];
for (const [name, ...args] of JSON.parse(calls)) {
  const steps = name.split('.');
  const method = steps.pop();
  const owner = steps.reduce((object, step) => object[step], client);
  try {
    // Resend's SDK and MCP's return an error, where the others throw it.
    const result = await owner[method](...args);
    outcomes.push(result?.isError ? result.content[0].text : (result?.error?.message ?? 'sent'));
  } catch (error) {
    outcomes.push(error.message);
  }
}
await client.close?.();
console.log(JSON.stringify(outcomes));
