import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

/** MCP's official client, connected to control. `use` throws unless the tool succeeded, and gives its JSON. */
export async function connectAssistant(t, control, key, options) {
  const client = new Client({ name: 'an assistant', version: '1' });
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', control), { requestInit, ...options }));
  t.teardown(() => client.close());

  const call = async (name, args) => {
    const { content, isError = false } = await client.callTool({ name, arguments: args });
    return { isError, text: content[0].text, note: content[1].text };
  };
  const expecting = (wanted) => async (name, args) => {
    const { isError, text } = await call(name, args);
    if (isError !== wanted) throw new Error(`${name} answered ${text}`);
    return wanted ? JSON.parse(text).error : JSON.parse(text);
  };
  return { client, call, use: expecting(false), errorOf: expecting(true) };
}

export const keyWith = async ({ admin }, ...authorities) => admin.post('/v1/keys', { name: 'Assistant', authorities });
