# Builds trees, strings and small arrays: pooled objects, and some compiling.
struct Tree
    left::Union{Tree, Nothing}
    right::Union{Tree, Nothing}
end
grow(depth) = depth == 0 ? Tree(nothing, nothing) : Tree(grow(depth - 1), grow(depth - 1))
leaves(tree) = tree.left === nothing ? 1 : leaves(tree.left) + leaves(tree.right)

function index(n)
    groups = Dict{String, Vector{Float64}}()
    for i in 1:n
        push!(get!(Vector{Float64}, groups, string("key", i % 100_000)), sum(rand(8)))
    end
    groups
end
println(sum(leaves(grow(18)) for _ in 1:40), " ", length(index(2_000_000)))
