-- Builds the libraries that Karmada gives a script, and returns the function that makes one call.
-- It is compiled without line numbers, so an error names only lines of the script.
local host = ...
local clone, find, format, gsub = table.clone, string.find, string.format, string.gsub
local MAX_STRING = 1000000
local MAX_SCAN = 50000000

local function pick(library, names)
  local picked = {}
  for name in string.gmatch(names, "%S+") do picked[name] = library[name] end
  return picked
end

local function withdraw(library, names)
  for name in string.gmatch(names, "%S+") do
    library[name] = function() error(name .. " is not available to interpreter scripts", 2) end
  end
end

local function check_length(text)
  if type(text) == "string" and #text > MAX_STRING then
    error(format("a string argument is longer than %d bytes", MAX_STRING), 0)
  end
end

-- The libraries hold none of Luau's additions, so a script written here also runs in Karmada.
local base = pick(_G, "assert error ipairs next pcall select tonumber tostring type unpack xpcall")
withdraw(base, [[collectgarbage dofile getfenv getmetatable load loadfile loadstring module newproxy
  rawequal rawget rawset setfenv setmetatable]])
base._VERSION = "Lua 5.1"

function base.print(...)
  if not host.print then return end
  local words = table.pack(...)
  for i = 1, words.n do words[i] = tostring(words[i]) end
  host.print(table.concat(words, "\t"))
end

-- For each table that a script made, the rank of each key that is not a number. See key_order.rs.
local ranks = setmetatable({}, { __mode = "k" })
local next_rank = 0

local function rank(target, key)
  local known = ranks[target] or {}
  ranks[target] = known
  next_rank += 1
  known[key] = known[key] or next_rank
end

local ordered = {}
function ordered.__newindex(target, key, value)
  rawset(target, key, value)
  if value ~= nil and type(key) ~= "number" then rank(target, key) end
end

local function keep_order(target, ...)
  for _, key in { ... } do
    if target[key] ~= nil then rank(target, key) end
  end
  return setmetatable(target, ordered)
end

function base.pairs(target)
  local known = ranks[target]
  if not known then return pairs(target) end
  local keys, ranked = {}, {}
  for key in target do table.insert(known[key] and ranked or keys, key) end
  table.sort(ranked, function(a, b) return known[a] < known[b] end)
  table.move(ranked, 1, #ranked, #keys + 1, keys)
  local at = 0
  return function()
    repeat at += 1 until at > #keys or target[keys[at]] ~= nil
    return keys[at], target[keys[at]]
  end, target, nil
end

local strings = pick(string, "byte char find format gmatch len lower match reverse sub upper")
withdraw(strings, "dump gsub rep")

-- Luau cannot be interrupted while it repeats a set, which costs the set's length for each byte of text.
local function check_sets(text, pattern)
  if type(text) ~= "string" or type(pattern) ~= "string" or #text * #pattern <= MAX_SCAN then return end
  local at = find(pattern, "[%%[]")
  while at do
    if find(pattern, "^%%", at) then
      at += find(pattern, "^%%b", at) and 4 or 2
    else
      local start = at
      at += find(pattern, "^%[%^", at) and 2 or 1
      -- The first character of a set never closes it.
      repeat
        at += find(pattern, "^%%", at) and 2 or 1
        at = find(pattern, "[]%%]", at)
      until not at or find(pattern, "^]", at)
      if not at then return end
      if (at - start) * #text > MAX_SCAN and find(pattern, "^][*+]", at) then
        error(format("a repeated set of %d bytes is too long for a text of %d bytes", at - start + 1, #text), 0)
      end
    end
    at = find(pattern, "[%%[]", at)
  end
end

for name, unchecked in pick(strings, "gmatch match") do
  strings[name] = function(text, pattern, ...)
    check_sets(text, pattern)
    return unchecked(text, pattern, ...)
  end
end

-- Luau's search for plain text cannot be interrupted, so long text goes to the pattern matcher.
-- An optional empty set at its end makes it a pattern without changing what it matches.
function strings.find(text, pattern, start, plain)
  if type(pattern) == "string" and #pattern > 1000 and (plain or not find(pattern, "[%^$*+?.(%[%%-]")) then
    return find(text, gsub(pattern, "%p", "%%%0") .. "[^%z\1-\255]?", start)
  end
  if not plain then check_sets(text, pattern) end
  return find(text, pattern, start, plain)
end

-- Karmada formats with Go's fmt, which has %v, spells a string in hex for %x, and does not fail on nil.
local function hex(byte) return format("%02x", string.byte(byte)) end
function strings.format(template, ...)
  local values, used = { ... }, 0
  return (gsub(template, "(%%[-+ #%d.]*)(.)", function(flags, verb)
    if verb == "%" then return verb end
    used += 1
    local value = values[used]
    if verb == "v" then verb = "s" end
    if type(value) == "number" then return format(flags .. verb, value) end
    if type(value) == "string" and verb == "x" then return (gsub(value, ".", hex)) end
    local fits, text = pcall(format, flags .. verb, tostring(value))
    return fits and text or tostring(value)
  end))
end

for name, unchecked in pick(strings, "byte find format gmatch lower match reverse sub upper") do
  strings[name] = function(text, ...)
    check_length(text)
    if name ~= "format" then check_length((...)) end
    return unchecked(text, ...)
  end
end
strings.gfind = strings.gmatch

local tables = pick(table, "concat getn insert maxn remove")

-- A merge sort. Karmada keeps the order of equals in a short list, and accepts `<=` as a comparison.
-- Luau's own sort does neither, and cannot be interrupted.
local function less(a, b) return a < b end
function tables.sort(list, before)
  before = before or less
  local count, width = #list, 1
  while width < count do
    local runs = table.move(list, 1, count, 1, {})
    for start = 1, count - width, 2 * width do
      local left, right, last = start, start + width, math.min(start + 2 * width - 1, count)
      for at = start, last do
        if left == start + width or (right <= last and before(runs[right], runs[left])) then
          list[at], right = runs[right], right + 1
        else
          list[at], left = runs[left], left + 1
        end
      end
    end
    width *= 2
  end
end

local maths = pick(math, [[abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp ldexp log10 max min
  modf pi pow rad random sin sinh sqrt tan tanh]])
maths.huge = 1.7976931348623157e308
function maths.log(x) return math.log(x) end
function maths.mod(a, b) return a % b end

-- A script's seed must not decide the numbers of the next call.
local next_seed
function maths.randomseed(seed)
  next_seed = next_seed or math.random(2 ^ 31 - 1)
  math.randomseed(seed)
end

local clock = {}

-- Luau has no dates before 1970 and no 13th month. The calendar repeats every 146,097 days, or 400 years.
function clock.time(date)
  if date == nil then return os.time() end
  local shifted = clone(date)
  shifted.year = date.year + (date.month - 1) // 12 + 2000
  shifted.month = (date.month - 1) % 12 + 1
  return os.time(shifted) - 5 * 146097 * 86400
end

-- Luau knows only the conversions of C89.
local CONVERSIONS = { D = "%m/%d/%y", F = "%Y-%m-%d", R = "%H:%M", T = "%H:%M:%S", Z = "UTC", h = "%b", n = "\n", t = "\t" }
function clock.date(template, time)
  time = time or os.time()
  local known = gsub(gsub(template or "%c", "^!+", ""), "%%(.?)", function(letter)
    if letter == "P" then return string.lower(os.date("!%p", time)) end
    if letter == "e" then return format("%2d", os.date("!*t", time).day) end
    return CONVERSIONS[letter] or (find(letter, "[aAbBcdHIjmMpSUwWxXyYz%%]") and "%" or "%%") .. letter
  end)
  return os.date("!" .. known, time)
end

-- The host returns its errors, so that `pcall` gives a script a string.
local kube, native = {}, {}
for name, call in host.kube do
  kube[name] = function(...)
    local failure, result = call(...)
    if failure then error(name .. ": " .. failure, 2) end
    return result
  end
end
for name, call in host.native do
  native[name] = function(...)
    local failure, first, second = call(...)
    if failure then error("native." .. name .. ": " .. failure, 2) end
    if second == nil then return first end
    return first, second
  end
end

local string_metatable = getmetatable("")
local function open_kube() return clone(kube) end
local function open_native() return clone(native) end

-- Everything that a script can reach and change is a copy.
local function new_environment()
  local globals = clone(base)
  local loaded = { _G = globals, math = clone(maths), os = clone(clock), string = clone(strings), table = clone(tables) }
  local preload = { kube = open_kube, native = open_native }
  loaded.package = { loaded = loaded, preload = preload }
  for name, library in loaded do globals[name] = library end
  function globals.require(name)
    if not loaded[name] then
      if not preload[name] then error(format("module %s not found: there are only kube and native", tostring(name)), 2) end
      loaded[name] = preload[name](name) or true
    end
    return loaded[name]
  end

  string_metatable.__index = loaded.string
  if next_seed then math.randomseed(next_seed) end
  next_seed = nil
  return globals
end

local function call(script, name, ...)
  local globals = new_environment()
  setfenv(script, globals)(keep_order)
  if type(globals[name]) ~= "function" then error("the script defines no function " .. name, 0) end
  local first, second = globals[name](...)
  return first, second
end

-- An error from inside a library has no line yet.
local function locate(failure)
  local message = type(failure) == "table" and "the script raised a table as an error" or tostring(failure)
  -- The host copies the message outside the memory limit.
  message = string.sub(message, 1, 4000)
  if find(message, "^<string>:") then return message end
  for level = 2, 8 do
    local source, line = debug.info(level, "sl")
    if source == "<string>" then return format("<string>:%d: %s", line, message) end
  end
  return message
end

local nothing = {}
return function(script, ...)
  local ok, first, second = xpcall(call, locate, script, ...)
  setfenv(script, nothing)
  return ok, first, second
end
