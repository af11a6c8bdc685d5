-- A mix of calls, tables, strings and sorting. The argument scales the work.
local scale = tonumber(arg[1])

local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end

local total = 0
for round = 1, scale do
  local words, seen = {}, {}
  for i = 1, 40 do
    words[i] = tostring((i * 7919 + round) % 1000) .. "x"
    seen[words[i]] = (seen[words[i]] or 0) + 1
  end
  table.sort(words)
  for digits in table.concat(words, ","):gmatch("%d+") do total = total + #digits end
  for word, count in pairs(seen) do total = total + count * #word:upper() end
  total = total + fib(9) + math.floor(math.sqrt(round) * 1.5)
end
print(string.format("%d", total))
