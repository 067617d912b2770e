import https from 'node:https';
import { json } from 'node:stream/consumers';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { z } from 'zod';
import { listenUntilEnd, upstreamAuthority } from './upstream.js';

/** The SDK's own server at `/mcp`, with the tools `get_balance` and `create_refund`. `calls` notes each that ran. */
export async function startMcp(t) {
  const mcp = { received: [], calls: [] };
  const take = async (request, response) => {
    const message = request.method === 'POST' ? await json(request) : undefined;
    mcp.received.push({ method: request.method, url: request.url, body: JSON.stringify(message) });
    const server = new McpServer({ name: 'payments', version: '1.0.0' });
    for (const [name, inputSchema] of Object.entries({ get_balance: {}, create_refund: { pence: z.int() } })) {
      server.registerTool(name, { inputSchema }, (args) => {
        mcp.calls.push({ name, ...args });
        return { content: [{ type: 'text', text: `${name} done` }] };
      });
    }
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    response.once('close', () => void server.close());
    await server.connect(transport);
    await transport.handleRequest(request, response, message);
  };
  const handle = (request, response) => void take(request, response).catch(() => response.destroy());
  mcp.host = await listenUntilEnd(t, https.createServer(await upstreamAuthority.issue('localhost'), handle));
  mcp.url = `https://${mcp.host}`;
  return mcp;
}
