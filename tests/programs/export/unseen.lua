-- Work of the same kinds as training.lua, in other shapes: objects, closures, a sieve and text.
local Queue = {}
Queue.__index = Queue
function Queue.new() return setmetatable({ first = 1, last = 0 }, Queue) end
function Queue:push(value) self.last = self.last + 1; self[self.last] = value end
function Queue:pop()
  local value = self[self.first]
  self[self.first] = nil
  self.first = self.first + 1
  return value
end

local function counter()
  local count = 0
  return function(step) count = count + step; return count end
end

local total = 0
for round = 1, tonumber(arg[1]) do
  local queue, add, composite, lines = Queue.new(), counter(), {}, {}
  for i = 2, 200 do
    if not composite[i] then
      queue:push(i)
      for multiple = i * i, 200, i do composite[multiple] = true end
    end
  end
  while queue.first <= queue.last do lines[#lines + 1] = "p" .. add(queue:pop() + round) end
  table.sort(lines, function(a, b) return a > b end)
  total = total + #table.concat(lines, " "):gsub("%d%d", "#")
end
print(total)
