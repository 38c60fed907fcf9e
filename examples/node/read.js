// Predicts a rating and ranks a top ten straight from Redis, as docs/redis-layout.md describes.
//
//   npm install
//   node read.js USER ITEM
import { createClient, RESP_TYPES } from "redis";

const { LIVEFACTORS_REDIS = "redis://localhost:6379", LIVEFACTORS_MODEL = "default" } = process.env;
const [userId, itemId] = process.argv.slice(2);
const key = (name) => `{${LIVEFACTORS_MODEL}}:${name}`;

const TYPES = {
  float32: [4, (bytes, at) => bytes.readFloatLE(at)],
  float64: [8, (bytes, at) => bytes.readDoubleLE(at)],
  int32: [4, (bytes, at) => bytes.readInt32LE(at)],
  int64: [8, (bytes, at) => Number(bytes.readBigInt64LE(at))],
};

/** A row's public fields, each as an array. A missing row is all zeros. */
function decode(fields, bytes) {
  const row = {};
  for (const [name, { type, count, offset }] of Object.entries(fields)) {
    const [size, read] = TYPES[type];
    row[name] = Array.from({ length: count }, (_, n) => (bytes ? read(bytes, offset + n * size) : 0));
  }
  return row;
}

const dot = (a, b) => a.reduce((sum, value, n) => sum + value * b[n], 0);

function unclippedRating(globals, user, item) {
  const idle = Math.max(globals.clock[0] - user.time[0], 0);
  const mood = user.mood[0] * Math.exp(-Math.sqrt(idle / 700));
  const weight = 1 / Math.sqrt(Math.max(user.implicit_count[0], 1));
  const taste = user.factors.map((value, n) => value + weight * user.implicit_sum[n]);
  return globals.mean[0] + user.bias[0] + mood + item.bias[0] + dot(taste, item.factors);
}

function interest(globals, user, item) {
  const age = Math.max(globals.trend_clock[0] - item.trend_clock[0], 0);
  const faded = item.trend_counts.map((count, n) => count * Math.exp(-age / globals.trend_horizons[n]));
  const chance = globals.trend_floor[0] + dot(globals.trend_weights, faded);
  return globals.trend_power[0] * Math.log(chance) + dot(user.interest, item.interest);
}

const redis = await createClient({ url: LIVEFACTORS_REDIS, socket: { reconnectStrategy: false } }).connect();
const ids = await redis.lRange(key("items"), 0, -1);
const retired = new Set(await redis.sMembers(key("retired")));
// One MGET sees one commit. A service would keep the items, and follow the change log.
const names = ["meta", "globals", `user:${userId}`, `history:${userId}`, `item:${itemId}`];
const [metaBytes, globalsBytes, userBytes, history, itemBytes, ...itemRows] = await redis
  .withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer })
  .mGet([...names, ...ids.map((id) => `item:${id}`)].map(key));
await redis.close();

const meta = JSON.parse(metaBytes);
if (meta?.format !== 1 || !meta.ready) throw new Error(`No model ${LIVEFACTORS_MODEL} in format 1`);
const globals = decode(meta.fields.globals, globalsBytes);
const user = decode(meta.fields.user, userBytes);
const clip = (rating) => Math.min(Math.max(rating, globals.lowest[0]), globals.highest[0]);

const seen = new Set();
for (let at = 0; at < (history?.length ?? 0); at += 8) seen.add(history.readInt32LE(at));

const score = meta.settings.ranking ? interest : unclippedRating;
const top = ids
  .map((item, n) => ({ item, score: score(globals, user, decode(meta.fields.item, itemRows[n])) }))
  .filter(({ item }, n) => !seen.has(n) && !retired.has(item))
  .sort((a, b) => b.score - a.score)
  .slice(0, 10)
  .map(({ item, score }) => ({ item, score: meta.settings.ranking ? score : clip(score) }));

const rating = clip(unclippedRating(globals, user, decode(meta.fields.item, itemBytes)));
console.log(JSON.stringify({ rating, top }, null, 2));
