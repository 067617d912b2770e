/** Serves `/mcp`, where an admin's assistant calls a few of the API's routes as tools. */
import type { FastifyInstance } from 'fastify';
import type { Context } from '../context.js';
import type { Route } from '../http/route.js';

export function serveMcp(_app: FastifyInstance, _context: Context, _routes: Route[]): void {}
