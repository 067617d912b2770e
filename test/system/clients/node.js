/**
 * An agent written with no thought of a proxy. For each client that it is given an address for, it makes a read and a
 * write, and prints what came of both.
 */
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { json } from 'node:stream/consumers';

const CHARGE = { account: 'a', pence: 4200 };

function withFetch(fetch, url, options) {
  const call = async (path, init) => {
    const response = await fetch(url + path, { ...options, ...init });
    const body = await response.json();
    if (!response.ok) throw new Error(body.message);
    return body.ok;
  };
  return [() => call('/balance'), () => call('/charges', { method: 'POST', body: JSON.stringify(CHARGE) })];
}

function withRequest({ request }, url, agent) {
  const call = async (method, path, sent) => {
    const [response] = await once(request(url + path, { method, agent }).end(sent), 'response');
    const body = await json(response);
    if (response.statusCode !== 200) throw new Error(body.message);
    return body.ok;
  };
  return [() => call('GET', '/balance'), () => call('POST', '/charges', JSON.stringify(CHARGE))];
}

async function withAxios(baseURL, options) {
  const api = (await import('axios')).default.create({ baseURL, ...options });
  return [async () => (await api.get('/balance')).data.ok, () => api.post('/charges', CHARGE)];
}

const CLIENTS = {
  fetch: (url) => withFetch(fetch, url),
  'fetch, plain HTTP': (url) => withFetch(fetch, url),
  async 'undici, own Agent'(url) {
    const undici = await import('undici');
    return withFetch(undici.fetch, url, { dispatcher: new undici.Agent() });
  },
  'undici 8, plain HTTP': async (url) => withFetch((await import(process.env.UNDICI_8)).fetch, url),
  https: (url) => withRequest(https, url),
  'https, own Agent': (url) => withRequest(https, url, new https.Agent({ keepAlive: true })),
  'plain HTTP, own Agent': (url) => withRequest(http, url, new http.Agent({ keepAlive: true })),
  axios: (url) => withAxios(url),
  'axios, plain HTTP': (url) => withAxios(url),
  'axios, own Agent': (url) => withAxios(url, { httpsAgent: new https.Agent({ keepAlive: true }) }),

  async stripe(url) {
    const { default: Stripe } = await import('stripe');
    const stripe = new Stripe('sk_test_1', { host: 'localhost', port: new URL(url).port });
    return [
      async () => (await stripe.balance.retrieve()).object === 'balance',
      () => stripe.refunds.create({ charge: 'ch_1', amount: 4200 }),
    ];
  },

  async openai(url) {
    const { OpenAI } = await import('openai');
    const openai = new OpenAI({ apiKey: 'sk-1', baseURL: `${url}/v1` });
    return [async () => (await openai.models.retrieve('m')).ok, () => openai.files.delete('file-1')];
  },

  async octokit(baseUrl) {
    const { Octokit } = await import('@octokit/rest');
    const { pulls } = new Octokit({ auth: 'ghp_1', baseUrl });
    const pull = { owner: 'acme', repo: 'shop', pull_number: 7 };
    return [async () => (await pulls.get(pull)).data.number === 7, () => pulls.merge({ ...pull, sha: 'abc' })];
  },

  async slack(url) {
    const { WebClient } = await import('@slack/web-api');
    const slack = new WebClient('xoxb-1', { slackApiUrl: `${url}/api/` });
    return [async () => (await slack.auth.test()).ok, () => slack.chat.postMessage({ channel: 'C1', text: 'Hello' })];
  },

  async mcp(url) {
    const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
    const { StreamableHTTPClientTransport } = await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
    const client = new Client({ name: 'agent', version: '1.0.0' });
    await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`)));
    return [
      async () =>
        (await client.callTool({ name: 'get_balance', arguments: {} })).content[0].text === 'get_balance done',
      async () => {
        const result = await client.callTool({ name: 'create_refund', arguments: { pence: 4200 } });
        await client.close();
        if (result.isError) throw new Error(`isError: ${result.content[0].text}`);
      },
    ];
  },
};

const outcomes = {};
for (const [name, url] of Object.entries(JSON.parse(process.argv[2]))) {
  const [read, write] = await CLIENTS[name](url);
  outcomes[name] = {
    read: await read().catch((error) => `${error.message} ${error.cause?.message}`),
    write: await write().then(
      () => 'success',
      (error) => error.response?.data?.message ?? error.message,
    ),
  };
}
console.log(JSON.stringify(outcomes));
